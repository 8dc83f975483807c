AM_CFLAGS = $(OPENMP_CFLAGS)
noinst_LIBRARIES = libstatic.a
libstatic_a_SOURCES = static.c
lib_LTLIBRARIES = libshared.la
libshared_la_SOURCES = shared.c
bin_PROGRAMS = main
main_SOURCES = main.c
main_LDADD = libstatic.a libshared.la
