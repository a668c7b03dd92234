/* Finds and opens an adapter, one active port on it, and a GID that can carry traffic. */
#pragma once

#include "message.h"
#include "options.h"

#include <iba/ib_soft.h>

/* Zero leaves each choice open. */
struct device_choice {
	const char *name;
	uint8_t port_num;
	bool has_gid_index;
	uint16_t gid_index;
};

/* clang-format off */
#define DEVICE_OPTIONS \
	{ "device", required_argument, NULL, OPTION_DEVICE }, \
	{ "port", required_argument, NULL, OPTION_PORT }, \
	{ "gid", required_argument, NULL, OPTION_GID }
/* clang-format on */

#define DEVICE_HELP                                                                                \
	"  --device NAME      use this device (default: the first with an active port)\n"          \
	"  --port N           use this port of it (default: the first active one)\n"               \
	"  --gid INDEX        use this GID (default: none on InfiniBand; IPv4 first on RoCE)\n"

/* Takes the value of one of DEVICE_OPTIONS. */
void device_option(struct device_choice *choice, int option, const char *value);

/* The access layer and its CAs. It must not move while it is open. */
struct device_list {
	ib_al_handle_t h_al;
	size_t count;
	struct ca {
		ib_ca_info_t info;
		ib_ca_attr_t *attr;
	} * cas;
	struct cleanup cleanup;
};

/* The value of IBAL_ROCE, or NULL. */
const char *device_roce_address(void);

/* Explains a failure of ib_open_al(). */
_Noreturn void die_of_opening(ib_api_status_t status);

/* Dies unless there is at least one CA. */
void device_list_open(struct device_list *list);
void device_list_close(struct device_list *list);

struct device {
	struct device_list list;
	const struct ca *ca;
	const ib_port_attr_t *port;
	ib_ca_handle_t h_ca;
	uint16_t gid_index;
	bool global; /* packets need a GRH */
};

void device_open(struct device *device, const struct device_choice *choice);
void device_close(struct device *device);

/* Whether it is the software HCA, and not on a RoCE port. */
bool ca_is_on_soft_fabric(const struct ca *ca);

/* What is on such a CA's fabric. The caller frees it. */
ib_soft_entry_t *device_list_fabric(ib_ca_handle_t h_ca, uint32_t *count);

/* An empty entry of a GID table is zero, or holds only the default prefix. */
bool gid_is_set(const ib_gid_t *gid);

static inline uint32_t mtu_bytes(uint8_t code)
{
	return code >= IB_MTU_LEN_256 && code <= IB_MTU_LEN_4096 ? 128U << code : 0;
}
