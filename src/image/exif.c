// Finds the orientation in EXIF data, which is laid out as a TIFF file, or in XMP, which is text.
#include <string.h>

#include "image/decoder.h"

enum { ENTRY_BYTES = 12, ORIENTATION_TAG = 0x112, TYPE_LONG = 4, TYPE_SIGNED_LONG = 9, ABSENT = -1 };

// 0 past the end.
static size_t number_at(struct bytes tiff, size_t position, size_t length)
{
    if (position > tiff.size || length > tiff.size - position)
        return 0;
    const uint8_t *bytes = tiff.data;
    size_t number = 0;
    for (size_t i = 0; i < length; i++)
        number = number << 8 | bytes[position + (bytes[0] == 'M' ? i : length - 1 - i)];
    return number;
}

static int64_t exif_orientation(struct bytes exif)
{
    static const char prefix[] = "Exif\0";
    while (exif.size >= sizeof prefix && memcmp(exif.data, prefix, sizeof prefix) == 0)
        exif = (struct bytes){(const char *)exif.data + sizeof prefix, exif.size - sizeof prefix};
    if (number_at(exif, 2, 2) != 42)
        return ABSENT;
    size_t directory = number_at(exif, 4, 4);
    for (size_t i = 0, count = number_at(exif, directory, 2); i < count; i++) {
        size_t entry = directory + 2 + i * ENTRY_BYTES, type = number_at(exif, entry + 2, 2);
        if (number_at(exif, entry, 2) == ORIENTATION_TAG)
            return (int64_t)number_at(exif, entry + 8, type == TYPE_LONG || type == TYPE_SIGNED_LONG ? 4 : 2);
    }
    return ABSENT;
}

// As an attribute, tiff:Orientation="6", or as an element, <tiff:Orientation>6.
static int xmp_orientation(struct bytes xmp)
{
    static const char name[] = "tiff:Orientation";
    if (!xmp.size)
        return ABSENT;
    const char *at = xmp.data, *end = at + xmp.size;
    while ((at = memmem(at, (size_t)(end - at), name, strlen(name)))) {
        at += strlen(name);
        int skipped = end - at > 2 && memcmp(at, "=\"", 2) == 0 ? 2 : end - at > 1 && *at == '>';
        if (skipped && at[skipped] >= '0' && at[skipped] <= '9')
            return at[skipped] - '0';
    }
    return ABSENT;
}

int find_orientation(struct bytes exif, struct bytes xmp)
{
    int64_t value = exif_orientation(exif);
    if (value == ABSENT)
        value = xmp_orientation(xmp);
    return value >= 1 && value <= 8 ? (int)value : 1;
}
