/* A port's capabilities and counters. */
#include "port_settings.h"

#include <string.h>

/* Traps, path migration, a system image GUID, notices of this mask, and reregistration. */
#define DEFAULT_MASK (1U << 3 | 1U << 5 | 1U << 11 | 1U << 22 | 1U << 25)

#define AT(member) offsetof(ib_port_cap_t, member)

static const struct capability {
	ib_ca_mod_t setting;
	uint8_t offset;
	uint8_t bit; /* of PortInfo's CapabilityMask */
} capabilities[] = {
	{ IB_CA_MOD_IS_SM, AT(sm), 1 },
	{ IB_CA_MOD_IS_NOTICE_SUPPORTED, AT(notice), 2 },
	{ IB_CA_MOD_IS_TRAP_SUPPORTED, AT(trap), 3 },
	{ IB_CA_MOD_IS_APM_SUPPORTED, AT(apm), 5 },
	{ IB_CA_MOD_IS_SLMAP_SUPPORTED, AT(slmap), 6 },
	{ IB_CA_MOD_IS_MKEY_NVRAM_SUPPORTED, AT(mkey_nvram), 7 },
	{ IB_CA_MOD_IS_PKEY_NVRAM_SUPPORTED, AT(pkey_nvram), 8 },
	{ IB_CA_MOD_IS_LEDINFO_SUPPORTED, AT(ledinfo), 9 },
	{ IB_CA_MOD_IS_SM_DISABLED, AT(sm_disable), 10 },
	{ IB_CA_MOD_IS_SYSGUID_SUPPORTED, AT(sysguid), 11 },
	{ IB_CA_MOD_IS_CM_SUPPORTED, AT(cm), 16 },
	{ IB_CA_MOD_IS_SNMP_SUPPORTED, AT(snmp), 17 },
	{ IB_CA_MOD_IS_REINIT_SUPORTED, AT(reinit), 18 },
	{ IB_CA_MOD_IS_DEV_MGMT_SUPPORTED, AT(dev_mgmt), 19 },
	{ IB_CA_MOD_IS_VEND_SUPPORTED, AT(vend), 20 },
	{ IB_CA_MOD_IS_DR_NOTICE_SUPPORTED, AT(dr_notice), 21 },
	{ IB_CA_MOD_IS_CAPM_NOTICE_SUPPORTED, AT(capm_notice), 22 },
	{ IB_CA_MOD_IS_BOOT_MGMT_SUPPORTED, AT(boot_mgmt), 23 },
	{ IB_CA_MOD_IS_CLIENT_REREGISTER_SUPPORTED, AT(client_reregister), 25 },
};

uint32_t port_capability_mask(const struct shared_port *port)
{
	uint32_t mask = (load_relaxed(&port->flipped_capabilities) ^ DEFAULT_MASK) & ~PORT_IS_SM;

	return load_relaxed(&port->manager) ? mask | PORT_IS_SM : mask;
}

ib_port_cap_t port_capabilities(const struct shared_port *port)
{
	ib_port_cap_t result = { .qkey_ctr = TRUE, .pkey_ctr = TRUE };
	uint32_t mask = port_capability_mask(port);

	for (size_t i = 0; i < ARRAY_SIZE(capabilities); i++) {
		boolean_t value = (boolean_t)(mask >> capabilities[i].bit & 1);

		memcpy((char *)&result + capabilities[i].offset, &value, sizeof(value));
	}
	return result;
}

static void set_capability(struct shared_port *port, const struct capability *capability,
			   const ib_port_cap_t *wanted)
{
	uint32_t bit = 1U << capability->bit;
	boolean_t value;

	memcpy(&value, (const char *)wanted + capability->offset, sizeof(value));
	if (!value == !(DEFAULT_MASK & bit))
		atomic_fetch_and(&port->flipped_capabilities, ~bit);
	else
		atomic_fetch_or(&port->flipped_capabilities, bit);
}

void port_modify(struct shared_node *node, uint8_t port_num, uint32_t process, ib_ca_mod_t which,
		 const ib_port_attr_mod_t *mod)
{
	struct shared_port *port = &node->ports[port_num - 1];

	for (size_t i = 0; i < ARRAY_SIZE(capabilities); i++)
		if (which & capabilities[i].setting)
			set_capability(port, &capabilities[i], &mod->cap);
	if (which & IB_CA_MOD_IS_SM) /* the one setting that ends with its process */
		atomic_store(&port->manager, mod->cap.sm ? process : 0);
	if (which & IB_CA_MOD_PKEY_CTR)
		store_relaxed(&port->bad_pkeys, mod->pkey_ctr);
	if (which & IB_CA_MOD_QKEY_CTR)
		store_relaxed(&port->bad_qkeys, mod->qkey_ctr);
	if (which & IB_CA_MOD_SYSTEM_IMAGE_GUID)
		store_relaxed(&node->image_guid, mod->system_image_guid);
}
