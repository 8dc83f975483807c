project('sums', 'c', 'cpp')

offload = dependency(get_option('offload'))
static = static_library('static', 'static.c', dependencies: offload)
shared = shared_library('shared', 'shared.c', dependencies: offload)
executable('main', 'main.c', link_with: [static, shared], dependencies: offload)
executable('caller', 'caller.cpp', link_with: static)
