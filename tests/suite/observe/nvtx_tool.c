// A tool that attaches through NVTX, and prints the ranges that it hears of.
#include <stddef.h>
#include <stdio.h>

typedef void (*Function)(void);

struct Callbacks {
  size_t size;
  int (*module_table)(int module, Function*** table, unsigned* len);
};

static unsigned long long last_id = 1ull << 40;

static unsigned long long start(const char* name) {
  fprintf(stderr, "tool: start %llu %s\n", ++last_id & 0xff, name);
  return last_id;
}

static void end(unsigned long long id) { fprintf(stderr, "tool: end %llu\n", id - (1ull << 40)); }

int InitializeInjectionNvtx2(const void* (*export_table)(unsigned id)) {
  const struct Callbacks* callbacks = export_table(1);
  if (!callbacks || callbacks->size < sizeof *callbacks) return 0;
  Function** table;
  unsigned len;
  // A real tool writes to every slot of every module.
  for (int module = 6; module >= 1; module--) {
    if (!callbacks->module_table(module, &table, &len)) return 0;
    for (unsigned slot = 1; slot < len; slot++) *table[slot] = NULL;
  }
  *table[5] = (Function)start;
  *table[7] = (Function)end;
  return 1;
}
