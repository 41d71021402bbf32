/* Writes JSON's strings and numbers straight into a buffer, whatever the locale. Each function
 * returns the byte after its text and adds no NUL. A number may spoil the rest of its room. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define JSON_NUMBER_MAX_BYTES 32
#define JSON_STRING_MAX_BYTES(size) (6 * (size) + 2)

/* In quotes. Bytes above 0x7f are copied as they are. */
char *json_put_string(char *out, const char *text, size_t size);

/* "000" to "999". */
extern const char json_three_digits[1000][4];

char *json_put_long_unsigned(char *out, uint64_t value);

static inline char *json_put_unsigned(char *out, uint64_t value)
{
	size_t zeros = (value < 10) + (value < 100);
	uint32_t digits;

	if (value >= 1000)
		return json_put_long_unsigned(out, value);
	memcpy(&digits, json_three_digits[value], sizeof(digits));
	digits >>= 8 * zeros;
	memcpy(out, &digits, sizeof(digits));
	return out + 3 - zeros;
}

char *json_put_signed(char *out, int64_t value);

/* @value / 1000, with no more decimals than it needs. */
static inline char *json_put_thousandths(char *out, uint64_t value)
{
	const char *decimals = json_three_digits[value % 1000];

	out = json_put_unsigned(out, value / 1000);
	*out = '.';
	memcpy(out + 1, decimals, 4);
	if (decimals[2] != '0')
		return out + 4;
	return out + (decimals[1] != '0' ? 3 : decimals[0] != '0' ? 2 : 0);
}

/* What is not finite becomes the string "NaN", "Infinity" or "-Infinity". */
char *json_put_double(char *out, double value);
