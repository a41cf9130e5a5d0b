// Vectors in memory: load_TYPE() and store_TYPE() for the common element types, at any alignment.
//
// A `count` is the number of lanes in use. No other element is touched, and other lanes load 0. For
// load_first_TYPE() and store_first_TYPE(), it is below LANES.
#ifndef INGOT_KERNELS_FUSED_PRELUDE_VECTOR_MEMORY_H
#define INGOT_KERNELS_FUSED_PRELUDE_VECTOR_MEMORY_H

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types
#define DEFINE_UNALIGNED(held) \
    typedef held unaligned_##held __attribute__((vector_size(sizeof(held) * LANES), aligned(1), may_alias));

DEFINE_UNALIGNED(f32)
DEFINE_UNALIGNED(i32)
DEFINE_UNALIGNED(i16)
DEFINE_UNALIGNED(u16)
DEFINE_UNALIGNED(u8)

// By pieces. A masked store takes about 20 cycles on Zen 3, and on Zen 5 it holds up any load from the bytes
// that it skips: a tanh of rows of 8 in place took eight times as long.
INLINE void store_first(void *to, vector_f32 a, i64 count)
{
    char *next = to;
    if (LANES > 8 && count & 8) {
        __builtin_memcpy(next, &a, sizeof a / 2);
        a = (vector_f32){EACH_LANE(LANE_ACROSS_8)};
        next += 32;
    }
    if (LANES > 4 && count & 4) {
        __builtin_memcpy(next, &a, 16);
        a = (vector_f32){EACH_LANE(LANE_ACROSS_4)};
        next += 16;
    }
    if (count & 2) {
        __builtin_memcpy(next, &a, 8);
        a = (vector_f32){EACH_LANE(LANE_ACROSS_2)};
        next += 8;
    }
    if (count & 1)
        __builtin_memcpy(next, &a, 4);
}

// Fewer than LANES elements of `size` bytes, likewise.
INLINE void copy_first(void *to, const void *from, i64 count, i64 size)
{
    i64 done = 0;
#pragma GCC unroll 4
    for (i64 piece = LANES / 2; piece; piece /= 2) {
        if (count & piece) {
            __builtin_memcpy((char *)to + done, (const char *)from + done, (u64)(piece * size));
            done += piece * size;
        }
    }
}

INLINE vector_f32 load_first(const void *from, i64 count)
{
#if defined(VECTOR_AVX512)
    return __builtin_ia32_loadups512_mask(from, splat_f32(0), (u16)((1U << count) - 1));
#elif defined(VECTOR_AVX2)
    return X86(maskloadps)(from, first_lanes(count));
#else
    vector_f32 a = {0};
    copy_first(&a, from, count, 4);
    return a;
#endif
}

// Sets all of a vector of narrow elements. Pieces would have to reach the cache before it could be read.
INLINE void load_first_narrow(void *vector, const void *from, i64 count, i64 size)
{
#if defined(__AVX512BW__) && defined(__AVX512VL__)
    typedef char bytes __attribute__((vector_size(32)));
    bytes loaded = __builtin_ia32_loaddquqi256_mask(from, (bytes){0}, (1U << count * size) - 1);
    __builtin_memcpy(vector, &loaded, size == 1 ? sizeof loaded / 2 : sizeof loaded);
#else
    __builtin_memset(vector, 0, (u64)(LANES * size));
    copy_first(vector, from, count, size);
#endif
}

// Every second 4-byte element, and those from `from` backwards.
#define EVEN_LANE(l) (2 * (l) + ((l) >= LANES / 2))
#define MIRRORED_LANE(l) (LANES - 1 - (l))
#define VECTOR_AT(first) (*(const unaligned_i32 *)((const i32 *)from + (first)))

INLINE vector_i32 load_even(const void *from)
{
    return SHUFFLE(vector_i32, VECTOR_AT(0), VECTOR_AT(LANES - 1), EACH_LANE(EVEN_LANE));
}

INLINE vector_i32 load_backwards(const void *from)
{
    return SHUFFLE(vector_i32, VECTOR_AT(1 - LANES), VECTOR_AT(1 - LANES), EACH_LANE(MIRRORED_LANE));
}

#define AT_STRIDE(l) from[(l)*stride + (offsets ? offsets[l] : 0)]

// `loaded` is the whole vector at `from`, and `store` puts all of `a` at `to`. Elements that are not adjacent
// move as they are held, so that they are converted together. `offsets` may be null.
#define DEFINE_VECTOR_ACCESS(type, held, lane, loaded, store) \
    INLINE vector_##lane load_##type(const held *from) \
    { \
        return (vector_##lane)(loaded); \
    } \
    INLINE void store_##type(held *to, vector_##lane a) \
    { \
        store; \
    } \
    INLINE vector_##lane load_first_##type(const held *from, i64 count) \
    { \
        if (sizeof(held) == 4) \
            return (vector_##lane)load_first(from, count); \
        unaligned_##held few; \
        load_first_narrow(&few, from, count, sizeof(held)); \
        return load_##type((const held *)&few); \
    } \
    INLINE void store_first_##type(held *to, vector_##lane a, i64 count) \
    { \
        held few[LANES]; \
        store_##type(few, a); \
        sizeof(held) == 4 ? store_first(to, (vector_f32)a, count) \
                          : copy_first(to, few, count, sizeof(held)); \
    } \
    INLINE vector_##lane load_strided_##type(const held *from, i64 stride, const i64 *offsets) \
    { \
        unaligned_##held all = {EACH_LANE(AT_STRIDE)}; \
        return load_##type((const held *)&all); \
    } \
    INLINE vector_##lane load_lanes_##type(const held *from, i64 stride, const i64 *offsets, i64 count) \
    { \
        unaligned_##held few = {0}; \
        for (i64 l = 0; l < count; l++) \
            few[l] = AT_STRIDE(l); \
        return load_##type((const held *)&few); \
    } \
    INLINE void store_lanes_##type(held *to, i64 stride, vector_##lane a, i64 count) \
    { \
        held few[LANES]; \
        store_##type(few, a); \
        for (i64 l = 0; l < count; l++) \
            to[l * stride] = few[l]; \
    }

#define LANE_FROM_MEMORY(l) from[l]
#define WIDENED ((vector_i32){EACH_LANE(LANE_FROM_MEMORY)})
#define STORE_NARROWED(held, value) *(unaligned_##held *)to = __builtin_convertvector(value, unaligned_##held)

// Each lane's low byte. GCC would convert them one at a time.
#if defined(__AVX512DQ__)
INLINE void store_low_bytes(void *to, vector_i32 a)
{
    typedef char bytes __attribute__((vector_size(16)));
    *(unaligned_u8 *)to = (unaligned_u8)__builtin_ia32_pmovdb512_mask(a, (bytes){0}, 0xffff);
}
#elif defined(VECTOR_AVX2)
INLINE void store_low_bytes(void *to, vector_i32 a)
{
    typedef char bytes __attribute__((vector_size(32)));
    a = (vector_i32)X86(pshufb)((bytes)a, (bytes)splat_i32(0x0c080400));
    a = X86(permvarsi)(a, (vector_i32){0, 4});
    __builtin_memcpy(to, &a, LANES);
}
#else
#define store_low_bytes(to, a) STORE_NARROWED(u8, a)
#endif

DEFINE_VECTOR_ACCESS(float32, f32, f32, *(const unaligned_f32 *)from, *(unaligned_f32 *)to = a)
DEFINE_VECTOR_ACCESS(int32, i32, i32, *(const unaligned_i32 *)from, *(unaligned_i32 *)to = a)
DEFINE_VECTOR_ACCESS(uint8, u8, i32, WIDENED, store_low_bytes(to, a))
DEFINE_VECTOR_ACCESS(int8, u8, i32, (WIDENED ^ 128) - 128, store_low_bytes(to, a))
DEFINE_VECTOR_ACCESS(bool, u8, i32, WIDENED != 0, store_low_bytes(to, (a != 0) & 1))

INLINE vector_i32 vector_round_to_bfloat16(vector_f32 a)
{
    vector_u32 high = (vector_u32)a >> 16;
    vector_u32 rounded = ((vector_u32)a + 0x7fff + (high & 1)) >> 16;
    return vector_select_i32(vector_is_nan(a), (vector_i32)high | 0x40, (vector_i32)rounded);
}

DEFINE_VECTOR_ACCESS(bfloat16, u16, f32, (vector_u32)WIDENED << 16,
                     STORE_NARROWED(u16, vector_round_to_bfloat16(a)))

#if defined(VECTOR_AVX512)
DEFINE_VECTOR_ACCESS(float16, u16, f32, UNMASKED(vcvtph2ps512, *(const unaligned_i16 *)from, splat_f32(0)),
                     *(unaligned_i16 *)to = __builtin_ia32_vcvtps2ph512_mask(a, 0, (unaligned_i16){0},
                                                                             0xffff))
#elif defined(VECTOR_AVX2)
DEFINE_VECTOR_ACCESS(float16, u16, f32, X86(vcvtph2ps)(*(const unaligned_i16 *)from),
                     *(unaligned_i16 *)to = X86(vcvtps2ph)(a, 0))
#else
#define LANE_FROM_FLOAT16(l) decode_float16(from[l])
DEFINE_VECTOR_ACCESS(float16, u16, f32, ((vector_f32){EACH_LANE(LANE_FROM_FLOAT16)}),
                     for (int l = 0; l < LANES; l++) to[l] = encode_float16(a[l]))
#endif

#define DEFINE_NARROW_HALF(type) \
    INLINE vector_f32 vector_narrow_##type(vector_f32 a) \
    { \
        unaligned_u16 all; \
        store_##type((u16 *)&all, a); \
        return load_##type((const u16 *)&all); \
    }

DEFINE_NARROW_HALF(float16)
DEFINE_NARROW_HALF(bfloat16)
// NOLINTEND(bugprone-macro-parentheses)

#ifdef __SSE2__

// Whether to stream a run of `count` 4-byte elements, when the next starts `pitch` further on. A cache line
// that is streamed only in part takes as long as 1,000 elements do. So the run must fill its lines, or go
// straight on into the next with no tail (which takes ordinary stores), or be long enough not to mind.
INLINE int suits_streaming(const void *first, i64 count, i64 pitch)
{
    __UINTPTR_TYPE__ address = (__UINTPTR_TYPE__)first;
    if (pitch == count ? count % LANES == 0 : (address | 4 * count) % 64 == 0)
        return address % 16 == 0;
    return address % 16 == 0 && count >= 16384;
}

// Stores past the caches, 16 bytes at a time, since that is all the alignment that a caller's array may have.
INLINE void store_streaming(void *to, vector_f32 a)
{
    typedef f32 piece __attribute__((vector_size(16)));
#pragma GCC unroll 4
    for (int l = 0; l < LANES; l += 4) {
        piece four = {a[l], a[l + 1], a[l + 2], a[l + 3]};
#ifdef __clang__
        __builtin_nontemporal_store(four, (piece *)((f32 *)to + l));
#else
        __builtin_ia32_movntps((f32 *)to + l, four);
#endif
    }
}

// Other threads may not see streamed stores until this has run.
#define finish_streaming() __builtin_ia32_sfence()

#else

// Arm cores stop caching a long run of stores by themselves.
#define suits_streaming(first, count, pitch) 0
#define store_streaming(to, a) ((void)0)
#define finish_streaming() ((void)0)

#endif

#endif
