/* The runtime tells its own code from the program's by this section. */
SECTIONS {
  berth_code 0 : { *(.text .text.*) }
  /DISCARD/ : { *(.llvmbc .llvmcmd .llvm_addrsig) }
}
