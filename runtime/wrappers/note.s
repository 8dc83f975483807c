# A note with which the driver tells the runtime about the objects of a link. abi/src/checks.rs defines
# each KIND.
  .section .note.berth, "a", @note
  .balign 4
  .long 6, 8, KIND
  .asciz "Berth"
  .balign 4
  .quad 0

# It has no code, so it does not take control-flow protection away from the link.
  .section .note.gnu.property, "a", @note
  .balign 8
  .long 4, 16, 5
  .asciz "GNU"
  .long 0xc0000002, 4, 3, 0

  .section .note.GNU-stack, "", @progbits
