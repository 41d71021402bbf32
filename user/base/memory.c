#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *or_exit(void *memory)
{
	if (memory)
		return memory;
	fputs("tracer: out of memory\nhint: free some memory, or raise this process's limit\n",
	      stderr);
	exit(1);
}

void *must_alloc(size_t count, size_t size)
{
	return or_exit(calloc(count ? count : 1, size));
}

void *must_realloc(void *old, size_t count, size_t size)
{
	return or_exit(reallocarray(old, count ? count : 1, size));
}

void *must_grow(void *old, size_t *capacity, size_t wanted, size_t size)
{
	*capacity = wanted > 2 * *capacity ? wanted : 2 * *capacity;
	return must_realloc(old, *capacity, size);
}

char *must_strdup(const char *text)
{
	return text ? or_exit(strdup(text)) : NULL;
}

char *must_format(const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) < 0)
		text = NULL;
	va_end(arguments);
	return or_exit(text);
}
