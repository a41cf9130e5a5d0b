// Vectors in memory: load_TYPE() and store_TYPE() for the common element types, at any alignment.
//
// A `count` is the number of lanes in use. No other element is touched, and other lanes load 0. load_first()
// and store_first() serve both 4-byte types, with a count below LANES.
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

#define AT_STRIDE(l) (from[(l)*stride])

// `loaded` is the whole vector at `from`, and `store` puts all of `a` at `to`.
#define DEFINE_VECTOR_ACCESS(type, lane, loaded, store) \
    INLINE vector_##lane load_##type(const type##_element *from) \
    { \
        return (vector_##lane)(loaded); \
    } \
    INLINE void store_##type(type##_element *to, vector_##lane a) \
    { \
        store; \
    } \
    INLINE vector_##lane load_strided_##type(const type##_element *from, i64 stride) \
    { \
        return (vector_##lane){EACH_LANE(decode_##type AT_STRIDE)}; \
    } \
    INLINE vector_##lane load_lanes_##type(const type##_element *from, i64 stride, i64 count) \
    { \
        vector_##lane a = {0}; \
        for (i64 l = 0; l < count; l++) \
            a[l] = decode_##type(from[l * stride]); \
        return a; \
    } \
    INLINE void store_lanes_##type(type##_element *to, i64 stride, vector_##lane a, i64 count) \
    { \
        for (i64 l = 0; l < count; l++) \
            to[l * stride] = encode_##type(a[l]); \
    }

#define LANE_FROM_MEMORY(l) from[l]
#define WIDENED ((vector_i32){EACH_LANE(LANE_FROM_MEMORY)})
#define STORE_NARROWED(held, value) *(unaligned_##held *)to = __builtin_convertvector(value, unaligned_##held)

// Each lane's low byte. GCC would convert AVX2's one at a time.
#ifdef VECTOR_AVX2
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

DEFINE_VECTOR_ACCESS(float32, f32, *(const unaligned_f32 *)from, *(unaligned_f32 *)to = a)
DEFINE_VECTOR_ACCESS(int32, i32, *(const unaligned_i32 *)from, *(unaligned_i32 *)to = a)
DEFINE_VECTOR_ACCESS(uint8, i32, WIDENED, store_low_bytes(to, a))
DEFINE_VECTOR_ACCESS(int8, i32, (WIDENED ^ 128) - 128, store_low_bytes(to, a))
DEFINE_VECTOR_ACCESS(bool, i32, WIDENED != 0, store_low_bytes(to, (a != 0) & 1))

INLINE vector_i32 vector_round_to_bfloat16(vector_f32 a)
{
    vector_u32 high = (vector_u32)a >> 16;
    vector_u32 rounded = ((vector_u32)a + 0x7fff + (high & 1)) >> 16;
    return vector_select_i32(vector_is_nan(a), (vector_i32)high | 0x40, (vector_i32)rounded);
}

DEFINE_VECTOR_ACCESS(bfloat16, f32, (vector_u32)WIDENED << 16,
                     STORE_NARROWED(u16, vector_round_to_bfloat16(a)))

#if defined(VECTOR_AVX512)

DEFINE_VECTOR_ACCESS(float16, f32, UNMASKED(vcvtph2ps512, *(const unaligned_i16 *)from, splat_f32(0)),
                     *(unaligned_i16 *)to = __builtin_ia32_vcvtps2ph512_mask(a, 0, (unaligned_i16){0},
                                                                             0xffff))

INLINE vector_f32 load_first(const void *from, i64 count)
{
    return __builtin_ia32_loadups512_mask(from, splat_f32(0), (u16)((1U << count) - 1));
}

INLINE void store_first(void *to, vector_f32 a, i64 count)
{
    __builtin_ia32_storeups512_mask(to, a, (u16)((1U << count) - 1));
}

#elif defined(VECTOR_AVX2)

DEFINE_VECTOR_ACCESS(float16, f32, X86(vcvtph2ps)(*(const unaligned_i16 *)from),
                     *(unaligned_i16 *)to = X86(vcvtps2ph)(a, 0))

INLINE vector_f32 load_first(const void *from, i64 count)
{
    return X86(maskloadps)(from, first_lanes(count));
}

// By pieces, because a masked store takes about 20 cycles on AMD processors.
INLINE void store_first(void *to, vector_f32 a, i64 count)
{
    char *next = to;
    if (count & 4) {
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

#else

#define LANE_FROM_FLOAT16(l) decode_float16(from[l])
DEFINE_VECTOR_ACCESS(float16, f32, ((vector_f32){EACH_LANE(LANE_FROM_FLOAT16)}),
                     for (int l = 0; l < LANES; l++) to[l] = encode_float16(a[l]))

INLINE vector_f32 load_first(const void *from, i64 count)
{
    vector_f32 a = {0};
    for (i64 l = 0; l < count; l++)
        __builtin_memcpy((char *)&a + 4 * l, (const char *)from + 4 * l, 4);
    return a;
}

INLINE void store_first(void *to, vector_f32 a, i64 count)
{
    for (i64 l = 0; l < count; l++)
        __builtin_memcpy((char *)to + 4 * l, (const char *)&a + 4 * l, 4);
}

#endif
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
