// <complex.h>. The inverse functions follow W. Kahan, "Branch Cuts for Complex Elementary
// Functions" (1987), so the sign of a zero chooses the side of a cut. Floats are computed in
// doubles.
//
// The plugin gives these calls of libm to libdevice.

typedef _Complex double Complex;

#define COMPLEX(real, imaginary) __builtin_complex((double)(real), (double)(imaginary))
#define RE __real__
#define IM __imag__
#define copysign __builtin_copysign
#define fabs __builtin_fabs
#define isinf __builtin_isinf
#define isnan __builtin_isnan
#define sqrt __builtin_sqrt
#define INFINITY __builtin_inf()

double asinh(double), atan2(double, double), cos(double), cosh(double), exp(double),
    hypot(double, double), ldexp(double, int), log(double), log1p(double), sin(double),
    sinh(double), tan(double);
int ilogb(double);

// Above these, `exp` overflows, `tanh` is 1, and 1 is lost beside a square.
static const double LARGEST_POWER = 709, FLAT = 22, HUGE = 0x1p500;
static const double LOG_2 = 0x1.62e42fefa39efp-1, HALF_PI = 0x1.921fb54442d18p0;

static Complex times_i(Complex z) { return COMPLEX(-IM z, RE z); }
static Complex over_i(Complex z) { return COMPLEX(IM z, -RE z); }
static bool is_infinite(Complex z) { return isinf(RE z) || isinf(IM z); }
static double larger_part(Complex z) { return __builtin_fmax(fabs(RE z), fabs(IM z)); }
static Complex scaled(Complex z, int power) {
  return COMPLEX(ldexp(RE z, power), ldexp(IM z, power));
}

// An exact zero stays one, also beside an infinity.
static double product(double size, double factor) { return factor == 0 ? factor : size * factor; }

double creal(Complex z) { return RE z; }
double cimag(Complex z) { return IM z; }
double cabs(Complex z) { return hypot(RE z, IM z); }
double carg(Complex z) { return atan2(IM z, RE z); }
Complex conj(Complex z) { return COMPLEX(RE z, -IM z); }
Complex cproj(Complex z) { return is_infinite(z) ? COMPLEX(INFINITY, copysign(0, IM z)) : z; }

// `factor` times e to the `power`, which alone may overflow.
static double grown(double power, double factor) {
  if (!(power > LARGEST_POWER))
    return product(exp(power), factor);
  return product(exp(power / 2), product(exp(power / 2), factor));
}

Complex cexp(Complex z) {
  if (RE z == -INFINITY && !__builtin_isfinite(IM z))
    return 0;
  return COMPLEX(grown(RE z, cos(IM z)), grown(RE z, sin(IM z)));
}

Complex clog(Complex z) {
  const double large = larger_part(z), small = __builtin_fmin(fabs(RE z), fabs(IM z));
  if (large > HUGE)
    return COMPLEX(log(cabs(scaled(z, -1))) + LOG_2, carg(z));
  if (large > 0.5 && large < 2 && !isnan(RE z + IM z))
    return COMPLEX(log1p(__builtin_fma(large - 1, large + 1, small * small)) / 2, carg(z));
  return COMPLEX(log(cabs(z)), carg(z));
}

Complex csqrt(Complex z) {
  if (isinf(IM z))
    return COMPLEX(INFINITY, IM z);
  if (z == 0)
    return COMPLEX(0, IM z);
  const int half_scale = larger_part(z) > HUGE ? -1 : larger_part(z) < 1 / HUGE ? 64 : 0;
  const Complex near = scaled(z, 2 * half_scale);
  const double large = ldexp(sqrt((fabs(RE near) + cabs(near)) / 2), -half_scale);
  const double small = fabs(IM z) / (2 * large);
  return RE z >= 0 ? COMPLEX(large, copysign(small, IM z)) : COMPLEX(small, copysign(large, IM z));
}

Complex cpow(Complex base, Complex power) {
  if (base == 0 && RE power > 0)
    return 0;
  return power == 0 ? 1 : cexp(power * clog(base));
}

// sinh(x) times one factor, and cosh(x) times another.
static Complex hyperbolic(double x, double of_sinh, double of_cosh) {
  if (fabs(x) > LARGEST_POWER)
    return COMPLEX(copysign(1, x) * grown(fabs(x), of_sinh / 2), grown(fabs(x), of_cosh / 2));
  return COMPLEX(of_sinh == 0 ? of_sinh * copysign(1, x) : sinh(x) * of_sinh,
                 product(cosh(x), of_cosh));
}

Complex csinh(Complex z) { return hyperbolic(RE z, cos(IM z), sin(IM z)); }

Complex ccosh(Complex z) {
  const Complex swapped = hyperbolic(RE z, sin(IM z), cos(IM z));
  return COMPLEX(IM swapped, RE swapped);
}

Complex ctanh(Complex z) {
  if (fabs(RE z) > FLAT)
    return COMPLEX(copysign(1, RE z), 4 * sin(IM z) * cos(IM z) * exp(-2 * fabs(RE z)));
  const double tangent = tan(IM z), beta = 1 + tangent * tangent, sine = sinh(RE z);
  const double divisor = 1 + beta * sine * sine;
  return COMPLEX(beta * sqrt(1 + sine * sine) * sine / divisor, tangent / divisor);
}

Complex csin(Complex z) { return over_i(csinh(times_i(z))); }
Complex ccos(Complex z) { return ccosh(times_i(z)); }
Complex ctan(Complex z) { return over_i(ctanh(times_i(z))); }

static double log_of_twice(Complex z) { return RE clog(z) + LOG_2; }

Complex casin(Complex z) {
  if (larger_part(z) > HUGE)
    return COMPLEX(atan2(RE z, fabs(IM z)), copysign(log_of_twice(z), IM z));
  const Complex below = csqrt(COMPLEX(1 - RE z, -IM z)), above = csqrt(COMPLEX(1 + RE z, IM z));
  return COMPLEX(atan2(RE z, RE below * RE above - IM below * IM above),
                 asinh(RE below * IM above - IM below * RE above));
}

Complex cacos(Complex z) {
  if (larger_part(z) > HUGE)
    return COMPLEX(fabs(carg(z)), copysign(log_of_twice(z), -IM z));
  const Complex below = csqrt(COMPLEX(1 - RE z, -IM z)), above = csqrt(COMPLEX(1 + RE z, IM z));
  return COMPLEX(2 * atan2(RE below, RE above), asinh(RE above * IM below - IM above * RE below));
}

Complex casinh(Complex z) { return over_i(casin(times_i(z))); }

Complex cacosh(Complex z) {
  const Complex angle = cacos(z);
  return COMPLEX(fabs(IM angle), copysign(RE angle, IM z));
}

Complex catanh(Complex z) {
  const double x = fabs(RE z), y = IM z, size = cabs(z);
  if (size > HUGE)
    return COMPLEX(isinf(size) ? copysign(0, RE z) : RE z / size / size, copysign(HALF_PI, y));
  const double gap = hypot(1 - x, y);
  const double real = gap < 1 / HUGE ? (LOG_2 - log(gap)) / 2 : log1p(4 * x / gap / gap) / 4;
  return COMPLEX(copysign(real, RE z), atan2(2 * y, (1 - x) * (1 + x) - y * y) / 2);
}

Complex catan(Complex z) { return over_i(catanh(times_i(z))); }

#define FOR_FLOAT(Result, name)                                                                    \
  Result name##f(_Complex float z) { return (Result)name(z); }
#define COMPLEX_FOR_FLOAT(name) FOR_FLOAT(_Complex float, name)

FOR_FLOAT(float, creal)
FOR_FLOAT(float, cimag)
FOR_FLOAT(float, cabs)
FOR_FLOAT(float, carg)
COMPLEX_FOR_FLOAT(conj)
COMPLEX_FOR_FLOAT(cproj)
COMPLEX_FOR_FLOAT(cexp)
COMPLEX_FOR_FLOAT(clog)
COMPLEX_FOR_FLOAT(csqrt)
COMPLEX_FOR_FLOAT(csin)
COMPLEX_FOR_FLOAT(ccos)
COMPLEX_FOR_FLOAT(ctan)
COMPLEX_FOR_FLOAT(csinh)
COMPLEX_FOR_FLOAT(ccosh)
COMPLEX_FOR_FLOAT(ctanh)
COMPLEX_FOR_FLOAT(casin)
COMPLEX_FOR_FLOAT(cacos)
COMPLEX_FOR_FLOAT(catan)
COMPLEX_FOR_FLOAT(casinh)
COMPLEX_FOR_FLOAT(cacosh)
COMPLEX_FOR_FLOAT(catanh)

_Complex float cpowf(_Complex float base, _Complex float power) {
  return (_Complex float)cpow(base, power);
}

// The operators, in a file that has not included <complex.h>. Each part of an infinity stands for
// its direction, as in C's Annex G.
static double direction(double part) { return copysign(isinf(part) ? 1 : 0, part); }

Complex __berth_muldc3(double a, double b, double c, double d);

Complex __muldc3(double a, double b, double c, double d) {
  const Complex plain = COMPLEX(a * c - b * d, a * d + b * c);
  return isnan(RE plain) && isnan(IM plain) ? __berth_muldc3(a, b, c, d) : plain;
}

Complex __divdc3(double a, double b, double c, double d) {
  const double large = larger_part(COMPLEX(c, d));
  if (large == 0)
    return COMPLEX(copysign(INFINITY, c) * a, copysign(INFINITY, c) * b);
  if (isinf(large))
    return COMPLEX(0 * (a * direction(c) + b * direction(d)),
                   0 * (b * direction(c) - a * direction(d)));
  const int power = isnan(large) ? 0 : -ilogb(large);
  c = ldexp(c, power), d = ldexp(d, power);
  const double size = c * c + d * d;
  if (is_infinite(COMPLEX(a, b)))
    return COMPLEX(INFINITY * (direction(a) * c + direction(b) * d),
                   INFINITY * (direction(b) * c - direction(a) * d));
  return scaled(COMPLEX((a * c + b * d) / size, (b * c - a * d) / size), power);
}

_Complex float __mulsc3(float a, float b, float c, float d) {
  return (_Complex float)__muldc3(a, b, c, d);
}

_Complex float __divsc3(float a, float b, float c, float d) {
  return (_Complex float)__divdc3(a, b, c, d);
}
