/* The calls that exist only so that programs link, and one that is another's alias. */
#include "fixture.h"

MOCK_TEST(io_controller_calls_are_refused)
{
	ib_ioc_handle_t h_ioc = NULL;
	ib_svc_handle_t h_svc = NULL;

	assert_status(ib_create_ioc(f.ca, &(ib_ioc_profile_t){ 0 }, &h_ioc), IB_UNSUPPORTED);
	assert_status(ib_reg_ioc(h_ioc), IB_UNSUPPORTED);
	assert_status(ib_add_svc_entry(h_ioc, &(ib_svc_entry_t){ 0 }, &h_svc), IB_UNSUPPORTED);
	assert_status(ib_remove_svc_entry(h_svc), IB_UNSUPPORTED);
	assert_status(ib_destroy_ioc(h_ioc), IB_UNSUPPORTED);
	assert_status(ib_reject_ioc(f.al, NULL), IB_UNSUPPORTED);
}

MOCK_TEST(physical_and_shmid_registration_is_refused)
{
	const ib_mr_create_t region = { .vaddr = f.buffer, .length = sizeof(f.buffer) };
	const ib_phys_create_t pages = { 0 };
	const ib_shmid_t shmid = { 0 };
	ib_mr_handle_t h_mr = new_mr(f.pd, f.buffer, sizeof(f.buffer));
	ib_net32_t lkey, rkey;
	uint64_t address = 0;

	assert_status(ib_rereg_phys(h_mr, IB_MR_MOD_ADDR, &pages, &address, &lkey, &rkey, NULL),
		      IB_UNSUPPORTED);
	assert_status(ib_reg_phys(f.pd, &pages, &address, &lkey, &rkey, &h_mr), IB_UNSUPPORTED);
	assert_status(ib_reg_shmid(f.pd, shmid, &region, &address, &lkey, &rkey, &h_mr),
		      IB_UNSUPPORTED);
}

MOCK_TEST(a_tagged_instance_is_an_ordinary_one)
{
	wchar_t tag[] = L"tag";
	ib_al_handle_t h_al;
	size_t count = 0;

	assert_ok(ib_open_al_trk(tag, &h_al));
	assert_status(ib_get_ca_guids(h_al, NULL, &count), IB_INSUFFICIENT_MEMORY);
	assert_int_equal(count, 1);
	assert_ok(ib_close_al(h_al));
}
