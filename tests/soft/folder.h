/* A scratch folder, removed after the test. */
#pragma once

const char *folder_new(void);

/* How many files and folders lie under it, at any depth. */
int folder_count(const char *folder);

/* The two joined, in memory that lasts for the test. */
char *joined(const char *first, const char *second);
