/* The release. The Makefile reads it from here. */
#pragma once

#define CL_VERSION "0.1.0"
