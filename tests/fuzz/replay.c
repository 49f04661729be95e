/* Runs a fuzz target on the stored cases, its past findings among them, with any compiler. */
#include <glob.h>

#include "fuzz.h"

int main(void)
{
    static uint8_t bytes[1 << 17];
    glob_t found;
    require(glob("tests/cases/*/*.onnx", 0, NULL, &found) == 0, "there are cases to replay");
    require(glob("rules/*/*", GLOB_APPEND, NULL, &found) == 0, "there are rules to replay");
    for (size_t i = 0; i < found.gl_pathc; i++) {
        fprintf(stderr, "%s\n", found.gl_pathv[i]);
        FILE *file = fopen(found.gl_pathv[i], "rb");
        require(file != NULL, "a case can be opened");
        size_t size = fread(bytes, 1, sizeof bytes, file);
        fclose(file);
        LLVMFuzzerTestOneInput(bytes, size);
    }
    globfree(&found);
    return 0;
}
