#pragma once

namespace spadix::detail {

/// A parameter that refers to the caller's function object, without std::function's allocation.
template <class Argument>
class FunctionRef {
 public:
  template <class Body>
  FunctionRef(const Body& body)
      : body_(&body),
        call_([](const void* erased, Argument x) { (*static_cast<const Body*>(erased))(x); }) {}

  void operator()(Argument x) const { call_(body_, x); }

 private:
  const void* body_;
  void (*call_)(const void*, Argument);
};

}  // namespace spadix::detail
