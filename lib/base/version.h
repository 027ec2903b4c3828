/* The release. The Makefile reads it from here. */
#ifndef CL_BASE_VERSION_H
#define CL_BASE_VERSION_H

#define CL_VERSION "0.1.0"

#endif
