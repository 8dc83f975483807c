# The note with which the driver tells the runtime that every object of a link has host access checks.
# runtime/summary/src/checks.rs defines it.
  .section .note.berth, "a", @note
  .balign 4
  .long 6, 8, 0x103
  .asciz "Berth"
  .balign 4
  .quad 0

  .section .note.GNU-stack, "", @progbits
