# A script that must fail: the second block of this page is in no test.
cmake_minimum_required(VERSION 3.23)
include("${CMAKE_CURRENT_LIST_DIR}/extract.cmake")

set(folder "${CMAKE_CURRENT_BINARY_DIR}/untested")
file(WRITE "${folder}/page.md" "# A title\n```cpp\nf();\n```\n```sh\n# A comment\n```\n```cpp\ng();\n```\n")
spadix_extract_code("${folder}/page.md" "${folder}" "\n#include \"manual/page/a-title.inc\"")
