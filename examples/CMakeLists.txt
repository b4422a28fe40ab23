find_package(CLI11 REQUIRED)

add_executable(factorize topic_model/main.cpp topic_model/corpus.cpp topic_model/report.cpp
                         topic_model/settings.cpp)
target_link_libraries(factorize PRIVATE spadix::spadix CLI11::CLI11)
spadix_compile_options(factorize)
