// berth-cc includes this under -E, for a compiler cache. A file that names __TIME__, as this one
// does, keeps ccache from its direct mode, which would never see the fingerprint.
__BERTH_FINGERPRINT__
