// A tool that attaches through NVTX, and prints the ranges that it hears of.
#include <stddef.h>
#include <stdio.h>

typedef void (*Function)(void);

struct Callbacks {
  size_t size;
  int (*module_table)(int module, Function*** table, unsigned* len);
};

static int push(const char* name) { return fprintf(stderr, "tool: push %s\n", name); }
static int pop(void) { return fprintf(stderr, "tool: pop\n"); }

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
  *table[9] = (Function)push;
  *table[11] = (Function)pop;
  return 1;
}
