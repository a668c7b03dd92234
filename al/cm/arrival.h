/* A message that has come to the machine, and the ways of dealing with one. */
#pragma once

#include "steps.h"

struct arrival {
	struct cm_machine *machine;
	struct cm_event event;
	const struct cm_msg *msg;
	uint64_t now;
};

struct cm_conn *cm_find_own(struct cm_machine *machine, uint32_t id);
struct cm_conn *cm_find_by_peer(struct cm_machine *machine, struct table_key key);

/* The connection that both of a message's IDs name. One that has no peer yet fits any sender. */
struct cm_conn *cm_find_addressee(const struct arrival *in);

void cm_drop(const struct arrival *in, const char *why);
void cm_report(const struct arrival *in, struct cm_conn *conn);

/* Makes it the question that the connection's next answer is to. */
void cm_take_question(const struct arrival *in, struct cm_conn *conn);

/* True if the message is a question that was answered before, and now has been again. */
bool cm_answer_again(const struct arrival *in, struct cm_conn *conn);

/* These answer on behalf of no connection. */
void cm_reply(const struct arrival *in, struct cm_msg *msg);
void cm_reply_with(const struct arrival *in, enum cm_type type, uint32_t status);
void cm_reject(const struct arrival *in, ib_rej_status_t reason);

/* Ends a connection as a message of that type would have. */
void cm_end_as_if(const struct arrival *in, struct cm_conn *conn, enum cm_type type,
		  ib_rej_status_t reason);
void cm_begin_disconnect(struct cm_machine *machine, struct cm_conn *conn);

/* meeting.c */
void cm_on_req(const struct arrival *in);
void cm_on_rep(const struct arrival *in);
void cm_on_sidr_req(const struct arrival *in);
void cm_on_sidr_rep(const struct arrival *in);
