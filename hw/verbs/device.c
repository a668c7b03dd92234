/* Finds libibverbs devices, and offers them to the access layer. */
#include "adapters.h"
#include "cm.h"
#include "data_path.h"
#include "log.h"
#include "umad.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DATA_PATH_FEATURES                                                                         \
	((uint32_t)(IB_CA_FEATURE_UC | IB_CA_FEATURE_MW | IB_CA_FEATURE_MW_TYPE2))

static void free_ca(struct verbs_ca *ca)
{
	if (ca->channel)
		ibverbs.destroy_comp_channel(ca->channel);
	ibverbs.close_device(ca->context);
	cl_free(ca);
}

void verbs_close_ca(ib_ci_ca_t *ci)
{
	verbs_unwatch_ca(verbs_ca(ci));
	free_ca(verbs_ca(ci));
}

/* A virtual function has no node GUID until its administrator gives it one. */
static ib_net64_t choose_guid(struct verbs_ca *ca)
{
	ib_port_attr_t port = { 0 };

	if (ca->limits.node_guid)
		return ca->limits.node_guid;
	verbs_query_port(&ca->ci, 1, &port);
	return port.port_guid;
}

static ib_api_status_t describe(struct verbs_ca *ca, const struct verbs_adapter *adapter)
{
	ib_ca_info_t *info = &ca->ci.info;
	int error = ibverbs.query_device(ca->context, &ca->limits);
	bool has_uc = false;

	if (error)
		return verbs_refusal(ca->context, "query the device", error);
	verbs_identify(ca);
	if (adapter->accepts && !adapter->accepts(ca))
		return IB_UNSUPPORTED;
	ca->channel = ibverbs.create_comp_channel(ca->context);
	if (!ca->channel)
		return verbs_refusal(ca->context, "create a completion channel", errno);

	ca->ci.version = IB_CI_VERSION;
	ca->ci.ops = &adapter->ops;
	ca->ci.mad = &verbs_mad_ops;
	ca->ci.cm = &verbs_cm_ops;
	ca->ci.guid = choose_guid(ca);
	snprintf(info->adapter, sizeof(info->adapter), "%s", adapter->name);
	snprintf(info->device, sizeof(info->device), "%s", ca->context->device->name);
	info->max_inline = verbs_probe_max_inline(ca, &has_uc);
	info->features = verbs_device_features(ca) | (has_uc ? IB_CA_FEATURE_UC : 0) |
			 (adapter->ops.resize_cq ? IB_CA_FEATURE_RESIZE_CQ : 0);
	info->features &= adapter->features | ~DATA_PATH_FEATURES;
	return IB_SUCCESS;
}

static bool load_device(struct ibv_device *device, const struct verbs_adapter *adapter)
{
	struct verbs_ca *ca;

	if (device->transport_type != IBV_TRANSPORT_IB) {
		log_debug("%s: left out: it is neither InfiniBand nor RoCE", device->name);
		return false;
	}
	ca = cl_zalloc(sizeof(*ca));
	if (!ca)
		return false;
	ca->context = ibverbs.open_device(device);
	if (!ca->context) {
		log_debug("%s: cannot open the device: %s", device->name, strerror(errno));
		cl_free(ca);
		return false;
	}
	if (describe(ca, adapter) == IB_SUCCESS && ib_ci_register_ca(&ca->ci) == IB_SUCCESS)
		return true;
	free_ca(ca);
	return false;
}

ib_api_status_t verbs_load_devices(const struct verbs_adapter *adapter)
{
	struct ibv_device **devices = ibverbs_load() ? ibverbs.get_device_list(NULL) : NULL;
	bool found = false;

	for (size_t i = 0; devices && devices[i]; i++)
		found |= load_device(devices[i], adapter);
	if (!adapter->accepts)
		found |= umad_load_devices(devices);
	if (devices)
		ibverbs.free_device_list(devices);
	return found ? IB_SUCCESS : IB_NOT_FOUND;
}

ib_api_status_t verbs_load(void)
{
	static const struct verbs_adapter adapter = {
		.name = "verbs",
		.features = DATA_PATH_FEATURES,
		.ops = {
			VERBS_SETUP_OPS,
			.create_mw = verbs_create_mw,
			.bind_mw = verbs_bind_mw,
			.destroy_mw = verbs_destroy_mw,
			.create_srq = verbs_create_srq,
			.modify_srq = verbs_modify_srq,
			.query_srq_limit = verbs_query_srq_limit,
			.destroy_srq = verbs_destroy_srq,
			.create_av = verbs_create_av,
			.destroy_av = verbs_destroy_av,
			.create_cq = verbs_create_cq,
			.resize_cq = verbs_resize_cq,
			.destroy_cq = verbs_destroy_cq,
			.create_qp = verbs_create_qp,
			.modify_qp = verbs_modify_qp,
			.destroy_qp = verbs_destroy_qp,
		},
	};

	return verbs_load_devices(&adapter);
}

ib_api_status_t verbs_choose_variant(ib_cqe_variant_t *variant)
{
	static const char *const names[] = {
		[IB_CQE_FASTEST] = "",	    [IB_CQE_SCALAR] = "scalar", [IB_CQE_AVX2] = "avx2",
		[IB_CQE_AVX512] = "avx512", [IB_CQE_NEON] = "neon",
	};
	const char *name = getenv("IBAL_CQE_VARIANT");

	for (*variant = IB_CQE_FASTEST; *variant < ARRAY_SIZE(names); ++*variant)
		if (!name || !strcmp(name, names[*variant]))
			return IB_SUCCESS;
	log_debug("IBAL_CQE_VARIANT is \"%s\", and not scalar, avx2, avx512 or neon", name);
	return IB_INVALID_SETTING;
}
