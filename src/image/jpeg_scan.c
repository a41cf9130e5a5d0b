// The scan's framing: stuffed bytes, restart markers, and which coded units are wanted.
#include "image/jpeg_scan.h"

#include <stdio.h>
#include <string.h>

#include <jpeglib.h>

#include <jerror.h>

#include "base/types.h"
#include "image/huffman.h"

enum { CHUNK_BYTES = 16 << 10, MARKER = 0xff };

// How libjpeg's private entropy decoder begins. Many systems lack the header that says so, and it would
// not speak for the library that is loaded at run time: is_known_libjpeg() does.
struct entropy_decoder {
    void (*start)(j_decompress_ptr info);
    boolean (*decode_unit)(j_decompress_ptr info, JBLOCKROW *targets);
};

struct scan {
    const uint8_t *next, *end; // in the file
    bool at_marker;
    struct coded_block blocks[D_MAX_BLOCKS_IN_MCU];
    unsigned previous_dc[MAX_COMPS_IN_SCAN];

    // In coded units.
    int64_t row, column, first_row, first_column, end_column;
    int64_t until_restart;
    unsigned restarts;
    bool idle; // no unit before the next restart is wanted

    int64_t position, size; // in `data`: bits read, and bytes held
    uint8_t data[CHUNK_BYTES + UNIT_BYTES + 16];
};

static _Noreturn void damaged(const char *how)
{
    throw_error(INGOT_BAD_INPUT, "damaged JPEG: %s", how);
}

// Moves past the next 0xff and the byte after it, and returns that. It is 0 if the 0xff is data.
static int pass_marker(struct scan *scan)
{
    const uint8_t *at = memchr(scan->next, MARKER, (size_t)(scan->end - scan->next));
    while (at && at < scan->end && *at == MARKER)
        at++;
    if (!at || at == scan->end)
        damaged("the file is truncated");
    scan->next = at + 1;
    return *at;
}

// Tops `data` up, as far as the next marker, without the zeros that are stuffed in after each 0xff.
static void fetch(struct scan *scan)
{
    int64_t used = scan->position / 8;
    memmove(scan->data, scan->data + used, (size_t)(scan->size - used));
    scan->size -= used;
    scan->position %= 8;
    while (scan->size < CHUNK_BYTES && !scan->at_marker) {
        size_t most = (size_t)min_int(CHUNK_BYTES - scan->size, scan->end - scan->next);
        const uint8_t *stop = memchr(scan->next, MARKER, most);
        size_t plain = stop ? (size_t)(stop - scan->next) : most;
        memcpy(scan->data + scan->size, scan->next, plain);
        scan->size += (int64_t)plain;
        scan->next += plain;
        if (scan->size == CHUNK_BYTES)
            break;
        scan->at_marker = pass_marker(scan) != 0;
        if (scan->at_marker)
            scan->next = stop;
        else
            scan->data[scan->size++] = MARKER;
    }
}

static void begin_interval(struct scan *scan, const struct jpeg_decompress_struct *info)
{
    if (scan->row || scan->column) {
        int marker = 0;
        while (!marker)
            marker = pass_marker(scan);
        if (marker != JPEG_RST0 + (int)(scan->restarts++ % 8))
            damaged("a restart marker is missing");
    }
    memset(scan->previous_dc, 0, sizeof scan->previous_dc);
    scan->position = scan->size = 0;
    scan->at_marker = false;
    scan->until_restart = info->restart_interval;
    scan->idle = scan->row + (scan->column + scan->until_restart - 1) / info->MCUs_per_row < scan->first_row;
}

static boolean decode_unit(j_decompress_ptr info, JBLOCKROW *targets)
{
    struct scan *scan = info->client_data;
    if (info->restart_interval && !scan->until_restart)
        begin_interval(scan, info);
    scan->until_restart--;
    if (!scan->idle) {
        if (!scan->at_marker && scan->size - scan->position / 8 < UNIT_BYTES)
            fetch(scan);
        bool wanted = targets && scan->column >= scan->first_column && scan->column < scan->end_column;
        bool sound = read_coded_unit(scan->data, &scan->position, scan->blocks, info->blocks_in_MCU,
                                     wanted ? (int16_t *const *)targets : NULL);
        if (scan->position > scan->size * 8)
            damaged("its data ends early");
        if (!sound)
            damaged("its data is corrupt");
    }
    if (++scan->column == info->MCUs_per_row) {
        scan->column = 0;
        scan->row++;
    }
    return TRUE;
}

static const struct huffman_table *table_for(struct arena *arena, const struct huffman_table **made,
                                             const JHUFF_TBL *table, bool is_ac)
{
    if (!*made)
        *made = make_huffman_table(arena, table->bits + 1, table->huffval, is_ac);
    return *made;
}

// libjpeg-turbo 2.1 to 3.2. Its notice is all that it tells of itself at run time. Before adding a year, run
// tests/image/test_jpeg_regions.c with that year's release in LD_PRELOAD.
static bool is_known_libjpeg(const struct jpeg_error_mgr *errors)
{
    if (!errors->jpeg_message_table || errors->last_jpeg_message < JMSG_COPYRIGHT)
        return false;
    int matched = 0;
    sscanf(errors->jpeg_message_table[JMSG_COPYRIGHT],
           "Copyright (C) 1991-202%*1[1-6] The libjpeg-turbo Project %n", &matched);
    return matched;
}

// Newer releases also read 12-bit files, and lossless ones, whose scan has no coefficients.
static bool has_one_plain_scan(struct jpeg_decompress_struct *info)
{
    return !info->arith_code && !jpeg_has_multiple_scans(info) && info->data_precision == 8 &&
           info->Ss == 0 && info->Se == DCTSIZE2 - 1;
}

bool take_over_scan(struct arena *arena, struct jpeg_decompress_struct *info, ingot_box wanted, int reduction)
{
    if (!is_known_libjpeg(info->err) || !has_one_plain_scan(info))
        return false;
    struct scan *scan = NEW(arena, struct scan);
    scan->next = info->src->next_input_byte;
    scan->end = scan->next + info->src->bytes_in_buffer;
    const struct huffman_table *dc[NUM_HUFF_TBLS] = {0}, *ac[NUM_HUFF_TBLS] = {0};
    for (int i = 0; i < info->blocks_in_MCU; i++) {
        const jpeg_component_info *component = info->cur_comp_info[info->MCU_membership[i]];
        int dc_number = component->dc_tbl_no, ac_number = component->ac_tbl_no;
        scan->blocks[i] = (struct coded_block){
            .dc = table_for(arena, &dc[dc_number], info->dc_huff_tbl_ptrs[dc_number], false),
            .ac = table_for(arena, &ac[ac_number], info->ac_huff_tbl_ptrs[ac_number], true),
            .previous_dc = &scan->previous_dc[info->MCU_membership[i]],
            .only_dc = component->MCU_sample_width == component->MCU_width};
    }
    // A lone component's unit is one block, whatever its sampling factors say.
    int block = DCTSIZE / reduction;
    int unit_width = info->comps_in_scan == 1 ? block : block * info->max_h_samp_factor;
    int unit_height = info->comps_in_scan == 1 ? block : block * info->max_v_samp_factor;
    scan->first_row = wanted.top / unit_height - 1;
    scan->first_column = wanted.left / unit_width;
    scan->end_column = divide_up(wanted.left + wanted.width, unit_width);
    info->client_data = scan;
    ((struct entropy_decoder *)info->entropy)->decode_unit = decode_unit;
    return true;
}
