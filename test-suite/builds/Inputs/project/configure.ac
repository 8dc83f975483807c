AC_INIT([sums], [1])
AM_INIT_AUTOMAKE([foreign])
AC_PROG_CC
AC_OPENMP
LT_INIT([disable-static])
AC_CHECK_HEADERS([omp.h], [], [AC_MSG_ERROR([there is no omp.h])])
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
