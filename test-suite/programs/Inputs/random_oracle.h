/* OpenMP's rules for mapping, for a serial build by a compiler that knows nothing of Berth or OpenMP. */
#include <list>
#include <mutex>
#include <vector>

enum Motion { ALLOC = 0, RELEASE = 0, TO = 1, FROM = 2, TOFROM = 3, ALWAYS = 4, DELETE = 8 };

struct Mapping {
  word *host;
  std::vector<word> device;
  int references;
};

inline std::list<Mapping> mappings;
inline std::recursive_mutex mapping;

inline Mapping *holder_of(const word *host) {
  std::lock_guard held(mapping);
  for (Mapping &one : mappings)
    if (one.host <= host && host < one.host + one.device.size())
      return &one;
  return nullptr;
}

inline word *on_device(word *host) { return &holder_of(host)->device[host - holder_of(host)->host]; }

inline void update(word *host, int n, int motion) {
  if (holder_of(host) && motion & TO)
    memcpy(on_device(host), host, n * sizeof(word));
  if (holder_of(host) && motion & FROM)
    memcpy(host, on_device(host), n * sizeof(word));
}

inline void enter(word *host, int n, int motion) {
  std::lock_guard held(mapping);
  if (!holder_of(host))
    mappings.push_back({host, std::vector<word>(n), 0});
  if (holder_of(host)->references++ == 0 || motion & ALWAYS)
    update(host, n, motion & TO);
}

inline void leave(word *host, int n, int motion) {
  std::lock_guard held(mapping);
  int &references = holder_of(host)->references;
  references = motion & DELETE ? 0 : references - 1;
  if (references == 0 || motion & ALWAYS)
    update(host, n, motion & FROM);
  mappings.remove_if([](const Mapping &one) { return one.references == 0; });
}

/* One item of a target construct. While it lives, the item's pointer leads to the device's copy. */
struct Item {
  word *&pointer, *host;
  int n, motion;
  bool is_mapped;

  Item(word *&pointer, int first, int n, int motion, bool is_mapped = true)
      : pointer(pointer), host(pointer + first), n(n), motion(motion), is_mapped(is_mapped) {
    if (is_mapped)
      enter(host, n, motion), pointer = on_device(host) - first;
  }

  ~Item() {
    if (is_mapped)
      leave(host, n, motion);
  }
};

inline int omp_target_is_present(const word *host, int) { return holder_of(host) != nullptr; }
inline double omp_get_wtime() { return 0; }
