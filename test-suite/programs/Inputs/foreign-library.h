struct View {
  int *values;
};

struct __attribute__((packed)) Packed {
  int count, *values;
};

int tick(void);
int first_in_packed(const struct Packed *packed);
int before_view(const struct View *view);
int at(const int *values, int index);
int first(const int *values);
void keep(int *values);
int bump_kept(void);
int first_in_view(const struct View *view);
void keep_view(struct View *view);
int first_in_kept_view(void);
int first_from(int *(*source)(void));
struct View *new_view(void);
void put_view(struct View **place);
struct View *own_view(void);

extern int *named;
int *get_named(void);
int first_named(void);
