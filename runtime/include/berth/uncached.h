/* Keeps ccache from storing a compilation whose fingerprint it has not seen. A file that names
   __TIME__ turns off its direct and depend modes, and the last line its preprocessor mode. */
#pragma GCC system_header
#pragma berth uncached .incbin ""
