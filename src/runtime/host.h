// A placement is a number: the host's, or one that the compiler gave to some GPUs.
#ifndef INGOT_RUNTIME_HOST_H
#define INGOT_RUNTIME_HOST_H

enum { ON_HOST = 0 };

#endif
