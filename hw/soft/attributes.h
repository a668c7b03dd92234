/* The adapter's queries. */
#pragma once

#include <iba/ib_ci.h>

ib_api_status_t AL_API soft_query_ca(ib_ci_ca_t *ca, ib_ca_attr_t *attr);
ib_api_status_t AL_API soft_query_port(ib_ci_ca_t *ca, uint8_t port_num, ib_port_attr_t *attr);
ib_api_status_t AL_API soft_query_tables(ib_ci_ca_t *ca, const ib_port_attr_t *attr);
