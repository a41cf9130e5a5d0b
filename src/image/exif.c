// Finds the orientation in EXIF data, which is laid out as a TIFF file.
#include <string.h>

#include "image/decoder.h"

enum { ENTRY_BYTES = 12, ORIENTATION_TAG = 0x112, TYPE_LONG = 4 };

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

int exif_orientation(struct bytes exif)
{
    static const char prefix[] = "Exif\0";
    if (exif.size >= sizeof prefix && memcmp(exif.data, prefix, sizeof prefix) == 0)
        exif = (struct bytes){(const char *)exif.data + sizeof prefix, exif.size - sizeof prefix};
    if (number_at(exif, 2, 2) != 42)
        return 1;
    size_t directory = number_at(exif, 4, 4);
    for (size_t i = 0, count = number_at(exif, directory, 2); i < count; i++) {
        size_t entry = directory + 2 + i * ENTRY_BYTES;
        if (number_at(exif, entry, 2) != ORIENTATION_TAG)
            continue;
        size_t value = number_at(exif, entry + 8, number_at(exif, entry + 2, 2) == TYPE_LONG ? 4 : 2);
        return value >= 1 && value <= 8 ? (int)value : 1;
    }
    return 1;
}
