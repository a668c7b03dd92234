/* The one device that the libraries show: the process's software HCA. */
#pragma once

#include <iba/ib_al.h>

#define DEVICE_NAME "ibal0"

/* Opens an instance of the access layer, and finds the CA in it. Returns an errno. */
int open_instance(ib_al_handle_t *al, ib_net64_t *guid);

/* The present attributes, to free(). NULL with errno. */
ib_ca_attr_t *read_ca(ib_al_handle_t al, ib_net64_t guid);
