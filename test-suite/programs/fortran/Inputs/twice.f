C     Fixed form, with a continued directive.
      SUBROUTINE TWICE(A, N)
      DOUBLE PRECISION A(N)
C$OMP TARGET TEAMS DISTRIBUTE
C$OMP& PARALLEL DO
      DO I = 1, N
         A(I) = 2 * A(I)
      END DO
      END
