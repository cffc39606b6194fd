// Written by tools/fit_polynomials.py.
#pragma once

#include <array>

#include "kernel/math/support.hpp"

/// Polynomials start at their constant term.
namespace frit::kernel::math::coefficients {
// clang-format off

/// exp(x) = 1 + x P(x) for |x| <= log(2) / 2.
inline constexpr std::array exp_f32 = {
    0x1.fffff6p-1, 0x1.fffdc4p-2, 0x1.555a7ap-3, 0x1.573abcp-5, 0x1.0fa356p-7};
inline constexpr std::array exp_f64 = {
    0x1p+0, 0x1.000000000000bp-1, 0x1.5555555555515p-3, 0x1.555555555029ap-5, 0x1.11111111213d3p-7,
    0x1.6c16c1852ddefp-10, 0x1.a01a014c67de2p-13, 0x1.a01997c09ac6ap-16, 0x1.71dedb2b93808p-19,
    0x1.28af48388caf1p-22, 0x1.adf26a45023e6p-26};
inline constexpr Numbers exp = {exp_f32, exp_f64};

/// expm1(x) = x + x^2 P(x) for |x| <= log(2) / 2.
inline constexpr std::array expm1_f32 = {
    0x1.fffffep-2, 0x1.5554bp-3, 0x1.555716p-5, 0x1.122792p-7, 0x1.6b7342p-10};
inline constexpr std::array expm1_f64 = {
    0x1.0000000000005p-1, 0x1.555555555553fp-3, 0x1.5555555552114p-5, 0x1.11111111177ddp-7,
    0x1.6c16c17f2ca41p-10, 0x1.a01a017d86efdp-13, 0x1.a019a6a8e1f5bp-16, 0x1.71de7482d8594p-19,
    0x1.28a2881e27227p-22, 0x1.ae8b56e41e936p-26};
inline constexpr Numbers expm1 = {expm1_f32, expm1_f64};

/// log((1 + s) / (1 - s)) = 2 s + s^3 P(s^2) for |s| <= 0.172.
inline constexpr std::array log_f32 = {
    0x1.55557ap-1, 0x1.995ed8p-2, 0x1.31e044p-2};
inline constexpr std::array log_f64 = {
    0x1.5555555555592p-1, 0x1.999999997ff47p-2, 0x1.24924941de04fp-2, 0x1.c71c521714886p-3,
    0x1.74663c6607b9dp-3, 0x1.39a1f4c523a78p-3, 0x1.2f0355b7c1acap-3};
inline constexpr Numbers log = {log_f32, log_f64};

/// log((1 + s) / (1 - s)) = 2 s + 2 s^3 / 3 + s^5 P(s^2) for |s| <= 0.172.
inline constexpr std::array precise_log_f32 = {
    0x1.999ap-2, 0x1.24528p-2, 0x1.dfa116p-3};
inline constexpr std::array precise_log_f64 = {
    0x1.9999999999b2fp-2, 0x1.2492492457f1dp-2, 0x1.c71c722d429a2p-3, 0x1.745ce9ee87be4p-3,
    0x1.3b1eea35806c9p-3, 0x1.0f80107db12bap-3, 0x1.0e41645af8f73p-3};
inline constexpr Numbers precise_log = {precise_log_f32, precise_log_f64};

/// sin(x) = x + x^3 P(x^2) for |x| <= 0.795.
inline constexpr std::array sin_f32 = {
    -0x1.555544p-3, 0x1.1106c4p-7, -0x1.991ae2p-13};
inline constexpr std::array sin_f64 = {
    -0x1.5555555555546p-3, 0x1.111111110f42bp-7, -0x1.a01a019b8951ap-13, 0x1.71de35022b04fp-19,
    -0x1.ae5e0a632b082p-26, 0x1.5d78633356956p-33};
inline constexpr Numbers sin = {sin_f32, sin_f64};

/// cos(x) = 1 + x^2 P(x^2) for |x| <= 0.795.
inline constexpr std::array cos_f32 = {
    -0x1p-1, 0x1.555548p-5, -0x1.6c0b14p-10, 0x1.99a02ap-16};
inline constexpr std::array cos_f64 = {
    -0x1p-1, 0x1.5555555555549p-5, -0x1.6c16c16c14bd4p-10, 0x1.a01a019c25bc9p-16, -0x1.27e4f7a5ac91dp-22,
    0x1.1ee9a83f2a675p-29, -0x1.8f8bca3d572bdp-37};
inline constexpr Numbers cos = {cos_f32, cos_f64};

/// asin(x) = x + x^3 P(x^2) for |x| <= 0.5.
inline constexpr std::array asin_f32 = {
    0x1.5555c8p-3, 0x1.330206p-4, 0x1.747b72p-5, 0x1.8c415ap-6, 0x1.5959aap-5};
inline constexpr std::array asin_f64 = {
    0x1.5555555555391p-3, 0x1.333333336e692p-4, 0x1.6db6db42876cdp-5, 0x1.f1c72c3540dabp-6,
    0x1.6e89f4909c643p-6, 0x1.1c6bdd5157722p-6, 0x1.c6fe10adc37cfp-7, 0x1.8ec119e8159b5p-7,
    0x1.abdea361695f5p-8, 0x1.3fead2c341f42p-6, -0x1.09c48ea5b9becp-6, 0x1.0568aca567efep-5};
inline constexpr Numbers asin = {asin_f32, asin_f64};

/// atan(x) = x + x^3 P(x^2) for |x| <= 1.0.
inline constexpr std::array atan_f32 = {
    -0x1.5554dcp-2, 0x1.9978eep-3, -0x1.230abp-3, 0x1.b4dfdcp-4, -0x1.3553f6p-4, 0x1.61f768p-5, -0x1.0c243p-6,
    0x1.7ec274p-9};
inline constexpr std::array atan_f64 = {
    -0x1.555555555544bp-2, 0x1.999999998402p-3, -0x1.2492491f9f6ep-3, 0x1.c71c709d9bfc6p-4,
    -0x1.745d0229da0a5p-4, 0x1.3b12b2a35df58p-4, -0x1.11089b296e618p-4, 0x1.e17804e0411a4p-5,
    -0x1.ad3276879c5dfp-5, 0x1.7ee3384de507dp-5, -0x1.4f438ae052b75p-5, 0x1.17133da3cf651p-5,
    -0x1.a720133447c11p-6, 0x1.1625f3c76c13ep-6, -0x1.2cee7c5aa28bfp-7, 0x1.f95a7db50fcbbp-9,
    -0x1.311d86fb70e7fp-10, 0x1.d3a58f6d41bdcp-13, -0x1.53d51f8670966p-16};
inline constexpr Numbers atan = {atan_f32, atan_f64};

/// sinh(x) = x + x^3 P(x^2) for |x| <= 1.0.
inline constexpr std::array sinh_f32 = {
    0x1.555598p-3, 0x1.10f768p-7, 0x1.ab3fdp-13};
inline constexpr std::array sinh_f64 = {
    0x1.5555555555556p-3, 0x1.111111111103fp-7, 0x1.a01a01a031b22p-13, 0x1.71de3a4037356p-19,
    0x1.ae646b6667c6ap-26, 0x1.6118d5d6a51cbp-33, 0x1.b53194a2c2e69p-41};
inline constexpr Numbers sinh = {sinh_f32, sinh_f64};

/// tanh(x) = x + x^3 P(x^2) for |x| <= 0.173.
inline constexpr std::array tanh_f32 = {
    -0x1.554feep-2, 0x1.0c816ep-3};
inline constexpr std::array tanh_f64 = {
    -0x1.55555555554bdp-2, 0x1.11111110e0d0bp-3, -0x1.ba1ba11743401p-5, 0x1.664eca1777f35p-6,
    -0x1.223c82e580645p-7, 0x1.c3866fe6d008ep-9};
inline constexpr Numbers tanh = {tanh_f32, tanh_f64};

/// 1 - sqrt(erfc(x)) = x P(x) / (erf_start + x (P(x) + Q(x))) for x from 0 to 4 and 6.
inline constexpr std::array erf_p_f32 = {
    0x1.b14c3p+1, 0x1.8f70ap-2, 0x1.62f6d2p-4, 0x1.2cb154p-4, 0x1.48e044p-5, -0x1.28ea1ep-8, 0x1.b0dccap-9};
inline constexpr std::array erf_p_f64 = {
    0x1.b14c2f863e923p+1, -0x1.0f338b82cb363p-3, 0x1.b55da53ba040ep-3, -0x1.1f32beb864fb4p-4,
    0x1.2455c0238d002p-4, -0x1.46ae29aef4e88p-7, 0x1.2c3a0aba0e4f2p-10, 0x1.9606e316589d7p-12,
    0x1.6b74cd29d49fdp-16, -0x1.68b4419b50d3cp-16, 0x1.5a8ff686c7375p-17, -0x1.df3a4260f3696p-20,
    0x1.fab54a23f5802p-23, -0x1.7aaf3437c31d1p-27};
inline constexpr Numbers erf_p = {erf_p_f32, erf_p_f64};

/// The Q of `erf_p`.
inline constexpr std::array erf_q_f32 = {
    -0x1.18b90cp+2, 0x1.173b86p+0, -0x1.79ab1ep-4};
inline constexpr std::array erf_q_f64 = {
    -0x1.53feac994752fp+2, 0x1.0cc2a2d2d0494p+1, -0x1.8c0f7515c05c6p-1, 0x1.7f16e542d1e3bp-2,
    -0x1.29396b026a732p-3, 0x1.27a6974cd07abp-5, -0x1.709839c17f352p-8, 0x1.19cc7b300dd86p-11,
    -0x1.e671853ed1675p-16, 0x1.6cddb7a369df8p-21};
inline constexpr Numbers erf_q = {erf_q_f32, erf_q_f64};

inline constexpr double erf_start = 6.0;

/// Row j, of 4, sums to 2^(stride (j - 1)) 2 / pi modulo 4. Strides: 8 and 32.
inline constexpr std::array two_over_pi_f32 = {
    0x1.45f306p-9, 0x1.b9391p-34, 0x1.529fc2p-60, 0x1.d5f47ep-86, 0x1.45f306p-1, 0x1.b9391p-26,
    0x1.529fc2p-52, 0x1.d5f47ep-78, -0x1.067c92p+0, 0x1.391054p-26, 0x1.4fe13ap-51, 0x1.7d1f54p-76,
    0x1.836e4ep+0, 0x1.1054a8p-26, -0x1.ec5418p-55, 0x1.f534dep-80, -0x1.236378p-1, 0x1.529fc2p-28,
    0x1.d5f47ep-54, -0x1.65912p-79, -0x1.b1bbeap+0, -0x1.ac07b2p-25, 0x1.5f47d4p-50, 0x1.a6ee06p-75,
    -0x1.bbead6p+0, -0x1.ec5418p-31, 0x1.f534dep-56, -0x1.f924ecp-83, 0x1.529fc2p-4, 0x1.d5f47ep-30,
    -0x1.65912p-55, 0x1.b6c52cp-81, 0x1.29fc28p+0, -0x1.505c16p-25, 0x1.a6ee06p-51, 0x1.b6295ap-76,
    0x1.fc2758p+0, -0x1.70565ap-27, 0x1.dc0db6p-52, 0x1.4acc9ep-79, 0x1.3abe9p-3, -0x1.596448p-29,
    0x1.b6c52cp-57, -0x1.9b0ef2p-82, -0x1.505c16p-1, 0x1.a6ee06p-27, 0x1.b6295ap-52, -0x1.b0ef1cp-78,
    -0x1.70565ap-3, 0x1.dc0db6p-28, 0x1.4acc9ep-55, 0x1.0e4108p-82, 0x1.f534dep+0, -0x1.f924ecp-27,
    0x1.5993c4p-52, 0x1.c821p-79, 0x1.34ddcp+0, 0x1.b6c52cp-25, -0x1.9b0ef2p-50, 0x1.041fe6p-76};
inline constexpr std::array two_over_pi_f64 = {
    0x1.45f306dc9c883p-33, -0x1.6b01ec5417056p-87, -0x1.6447e493ad4cep-141, 0x1.e21c820ff28b2p-195,
    0x1.45f306dc9c883p-1, -0x1.6b01ec5417056p-55, -0x1.6447e493ad4cep-109, 0x1.e21c820ff28b2p-163,
    -0x1.b1bbead603d8bp+0, 0x1.f47d4d377036ep-54, -0x1.d6a66c3bc6fbep-108, -0x1.ae9c5421443aap-168,
    0x1.fc2757d1f534ep+0, -0x1.1f924eb53361ep-55, 0x1.c820ff28b1d5fp-111, -0x1.443a9e48db91cp-168,
    0x1.f534ddc0db629p+0, 0x1.664f10e4107f9p-54, 0x1.163abdebbc562p-108, -0x1.236e4716f6c8bp-162,
    0x1.b6c52b3278872p-1, 0x1.07f9458eaf7afp-58, -0x1.d4f246dc8e2dfp-115, 0x1.374b801924bbbp-170,
    0x1.3c439041fe516p+0, 0x1.d5ef5de2b0db9p-55, 0x1.1b8e909374b8p-110, 0x1.924bba8274648p-166,
    0x1.fe5163abdebbcp+0, 0x1.586dc91b8e909p-54, 0x1.ba5c00c925dd4p-109, 0x1.3a32439fc3bd6p-165,
    -0x1.0a21d4f246dc9p-3, 0x1.d2126e9700325p-59, -0x1.a22bec5cdbc6p-113, -0x1.e214e34ed658cp-168,
    0x1.b7246e3a424ddp+0, 0x1.700324977504fp-55, -0x1.cdbc603c429c7p-109, 0x1.894d39f74411bp-163,
    -0x1.bdb22d1ff9b6dp+0, -0x1.15f62e6de301ep-56, -0x1.0a71a76b2c609p-111, 0x1.1046bea5d7689p-165,
    0x1.924bba8274648p-6, 0x1.cfe1deb1cb12ap-60, -0x1.63045df7282b4p-114, -0x1.44bb7b16638fep-168,
    -0x1.f62e6de301e21p+0, -0x1.38d3b5963045ep-54, 0x1.1afa975da2427p-111, 0x1.338e04d68befdp-165,
    0x1.fc3bd63962535p-1, -0x1.822efb9415a29p-57, 0x1.a24274ce38136p-111, -0x1.741037d8cdc54p-165,
    0x1.62534e7dd1047p-1, -0x1.0568a25dbd8b3p-55, -0x1.c7eca5d040df6p-111, -0x1.9b8a719f2b318p-166,
    -0x1.177dca0ad144cp+0, 0x1.213a671c09ad1p-54, 0x1.f7e413991d63ap-108, -0x1.f2b3182d8dee8p-162,
    0x1.2ebb4484e99c7p+0, 0x1.35a2fbf209cc9p-59, -0x1.4e33e566305b2p-115, 0x1.08bf177bf2507p-169,
    0x1.d338e04d68bfp-1, -0x1.bec66e29c67cbp-56, 0x1.9cfa4e422fc5ep-111, -0x1.036be27003b4p-167,
    -0x1.4ba081bec66e3p+0, 0x1.8e60d4ce7d272p-54, 0x1.17e2ef7e4a0ecp-110, 0x1.ff897ffde0598p-164,
    0x1.3991d63983534p+0, -0x1.82d8dee81d108p-54, -0x1.b5f13801da001p-110, 0x1.e05980fef2f12p-164,
    0x1.835339f49c846p+0, -0x1.d1081b5f13802p-58, 0x1.2fffbc0b301fep-113, -0x1.a1dce94beb25cp-169,
    0x1.3908bf177bf25p-1, 0x1.d8ffc4bffef03p-59, -0x1.9fc04343b9d29p-114, -0x1.f592e092c9813p-168,
    -0x1.081b5f13801dap-2, -0x1.0fd33f8086877p-67, -0x1.d297d64b824b2p-122, -0x1.8130d834f648bp-176,
    -0x1.c00ed00043f4dp-1, 0x1.fde5e2316b415p-61, -0x1.2e092c98130d8p-116, -0x1.a7b24585ce04dp-171,
    -0x1.0fd33f8086877p-3, -0x1.d297d64b824b2p-58, -0x1.8130d834f648bp-112, -0x1.738132c3402bap-169,
    -0x1.0d0ee74a5f593p-4, 0x1.f6d367ecf27cbp-60, 0x1.36e9e8c7ecd3dp-117, -0x1.00ae9456c229cp-171,
    -0x1.4beb25c12593p-1, -0x1.30d834f648b0cp-56, 0x1.8fd9a797fa8b6p-110, -0x1.5b08a7028341dp-165,
    -0x1.25930261b069fp-1, 0x1.b74f463f669e6p-56, -0x1.5d28ad8453814p-116, -0x1.a0e84c2f8c608p-172,
    -0x1.b069ec9161738p-1, -0x1.32c3402ba515bp-57, -0x1.14e050683a131p-114, 0x1.0739f78a5292fp-168,
    -0x1.61738132c3403p-1, 0x1.16ba93dd63f5fp-55, 0x1.7c5ecf41ce7dep-110, 0x1.4a525d4d7f6bfp-165,
    -0x1.61a015d28ad84p+0, -0x1.4e050683a130cp-54, 0x1.ce7de294a4baap-110, -0x1.404a04ee072a3p-164,
    0x1.7527bac7ebe5fp+0, 0x1.7b3d0739f78a5p-56, 0x1.497535fdafd89p-111, -0x1.ca8bdea7f33eep-170};
inline constexpr Numbers two_over_pi = {two_over_pi_f32, two_over_pi_f64};

// clang-format on
}  // namespace frit::kernel::math::coefficients
