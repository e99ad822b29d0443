/*
 * horizon.h
 *	  Tells when no view can read a batch of parked blocks any more.
 */
#ifndef GX_STORE_PAGES_HORIZON_H
#define GX_STORE_PAGES_HORIZON_H

#include "store/pages/layout.h"

/* The tag for a batch whose blocks have all left the manifest by now. */
extern GxParkingTag gx_parking_tag(void);

/* Whether every other process, and every standby that sends feedback, is done with the batch. */
extern bool gx_parking_expired(GxParkingTag tag);

#endif
