/*
 * settings.h
 *	  The store's settings, which method.c defines.
 */
#ifndef GX_STORE_SETTINGS_H
#define GX_STORE_SETTINGS_H

extern int gx_pending_limit;
extern int gx_backend_cache;
extern bool gx_in_autovacuum(void);
extern size_t gx_maintenance_memory(void);

#endif
