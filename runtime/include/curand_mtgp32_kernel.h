// Clang includes this file of cuRAND's in every CUDA source. This one comes last on the path, and
// stands in for it in a toolkit without cuRAND.
