FFLAGS = -O2 -fopenmp

main: main.o doubled.o libsums.a
	$(FC) $(FFLAGS) $^ -o $@

libsums.a: sums.o terms.o
	$(AR) rcs $@ $^

main.o: sums.o
sums.o: terms.o

%.o: %.f90
	$(FC) $(FFLAGS) -c $<

%.o: %.F90
	$(FC) $(FFLAGS) -c $<
