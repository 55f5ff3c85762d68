// Python's arithmetic on ints, floats and bools. What is known stays known, so that it can decide branches.
#include <cmath>

#include "io/json.h"
#include "models/torch/aten/table.h"

namespace reflexarc::torch {
namespace {

/// Ints that no size or counter reaches, beyond which doubles are not exact.
constexpr double kLargestExact = 0x1p53;

Kind commonKind(const Call& call) {
  Kind kind = Kind::Bool;
  for (size_t at = 0; at < call.count(); ++at) kind = std::max(kind, call[at].kind);
  return kind;
}

/// One operation, for numbers that are known and for those that are not. A second operand may go unused.
struct Operation {
  /// What it computes in and gives: the operands' own kind, floats, or their kind and then a bool or an int.
  enum Result : uint8_t { kSame, kFloat, kBool, kInt };

  const char* names;
  Result result;
  double (*known)(double a, double b);
  Term (*varying)(Term a, Term b);
};

double floorOfQuotient(double a, double b) { return std::floor(a / b); }

constexpr Operation kOperations[] = {
    {"add", Operation::kSame, [](double a, double b) { return a + b; }, [](Term a, Term b) { return a + b; }},
    {"sub", Operation::kSame, [](double a, double b) { return a - b; }, [](Term a, Term b) { return a - b; }},
    {"mul", Operation::kSame, [](double a, double b) { return a * b; }, [](Term a, Term b) { return a * b; }},
    {"div truediv", Operation::kFloat, [](double a, double b) { return a / b; },
     [](Term a, Term b) { return a / b; }},
    {"floordiv", Operation::kSame, floorOfQuotient, [](Term a, Term b) { return floorDivide(a, b); }},
    {"remainder mod", Operation::kSame, [](double a, double b) { return a - b * floorOfQuotient(a, b); },
     [](Term a, Term b) { return remainder(a, b); }},
    {"pow", Operation::kFloat, [](double a, double b) { return std::pow(a, b); },
     [](Term a, Term b) { return a.op("Pow", b); }},
    {"max sym_max", Operation::kSame, [](double a, double b) { return std::max(a, b); },
     [](Term a, Term b) { return maximum(a, b); }},
    {"min sym_min", Operation::kSame, [](double a, double b) { return std::min(a, b); },
     [](Term a, Term b) { return minimum(a, b); }},
    {"eq", Operation::kBool, [](double a, double b) -> double { return a == b; },
     [](Term a, Term b) { return equal(a, b); }},
    {"ne", Operation::kBool, [](double a, double b) -> double { return a != b; },
     [](Term a, Term b) { return negate(equal(a, b)); }},
    {"lt", Operation::kBool, [](double a, double b) -> double { return a < b; },
     [](Term a, Term b) { return less(a, b); }},
    {"gt", Operation::kBool, [](double a, double b) -> double { return a > b; },
     [](Term a, Term b) { return less(b, a); }},
    {"le", Operation::kBool, [](double a, double b) -> double { return a <= b; },
     [](Term a, Term b) { return a.op("LessOrEqual", b); }},
    {"ge", Operation::kBool, [](double a, double b) -> double { return a >= b; },
     [](Term a, Term b) { return b.op("LessOrEqual", a); }},
    {"neg", Operation::kSame, [](double a, double) { return -a; }, [](Term a, Term) { return a.op("Neg"); }},
    {"abs", Operation::kSame, [](double a, double) { return std::abs(a); },
     [](Term a, Term) { return a.op("Abs"); }},
    {"floor", Operation::kInt, [](double a, double) { return std::floor(a); },
     [](Term a, Term) { return a.op("Floor"); }},
    {"ceil", Operation::kInt, [](double a, double) { return std::ceil(a); },
     [](Term a, Term) { return a.op("Ceil"); }},
    {"round", Operation::kFloat, [](double a, double) { return std::nearbyint(a); },
     [](Term a, Term) { return a.op("Round"); }},
    {"sqrt _sym_sqrt", Operation::kFloat, [](double a, double) { return std::sqrt(a); },
     [](Term a, Term) { return a.op("Sqrt"); }},
};

Value compute(const Call& call) {
  const Operation* operation = kOperations;
  while (indexOfWord(operation->names, call.name) < 0) ++operation;
  const Value& a = call[0];
  const Value b = call.count() > 1 ? call[1] : a;
  const Operation::Result result = operation->result;
  const Kind working = result == Operation::kFloat ? Kind::Real : std::max(commonKind(call), Kind::Integer);
  const Kind kind = result == Operation::kBool  ? Kind::Bool
                    : result == Operation::kInt ? Kind::Integer
                                                : working;
  if (a.isKnownNumber() && b.isKnownNumber()) {
    Value number = Value::ofReal(operation->known(a.real, b.real));
    number.kind = kind;
    if (kind == Kind::Real || std::abs(number.real) < kLargestExact) {
      return kind == Kind::Real || number.integer != 0 ? number : Value::of(kind, integer(0));
    }
  }
  const Dtype dtype = dtypeOfKind(working);
  const Term term = operation->varying(call.tracer.termOf(a).cast(dtype), call.tracer.termOf(b).cast(dtype));
  return Value::of(kind, result == Operation::kInt ? term.cast(Dtype::Int64) : term);
}

/// The functions of `math` that the operator of the same name computes.
Value analytic(const Call& call) {
  Values arguments;
  for (size_t at = 0; at < call.count(); ++at) {
    arguments.push_back(call.tracer.tensor(call.tensor(at).cast(Dtype::Float64)));
  }
  if (arguments.empty() || (call.name == "log" && arguments.size() > 1)) refuse("{} arguments", call.count());
  const Value result = callOperator(call.tracer, call.name, arguments);
  return Value::of(call.name.starts_with("is") ? Kind::Bool : Kind::Real, call.tracer.termOf(result));
}

Value bitwise(const Call& call) {
  const bool isAnd = call.name.find("and") != std::string_view::npos;
  const bool isXor = call.name.find("xor") != std::string_view::npos;
  const Kind kind = commonKind(call);
  if (call[0].isKnownNumber() && call[1].isKnownNumber()) {
    const int64_t a = call[0].integer;
    const int64_t b = call[1].integer;
    return Value::of(kind, integer(isAnd ? a & b : isXor ? a ^ b : a | b));
  }
  if (kind != Kind::Bool) refuse("ints that vary");
  for (size_t at = 0; at < 2 && !isXor; ++at) {
    if (call[at].isKnownNumber()) return (call[at].integer != 0) == isAnd ? call[1 - at] : call[at];
  }
  return Value::of(kind, call.tensor(0).op(isAnd ? "And" : isXor ? "Xor" : "Or", call.tensor(1)));
}

Value rangeLength(const Call& call) {
  Tracer& tracer = call.tracer;
  const Value span = callOperator(tracer, "sub", call[0], call[1]);
  const Value steps = callOperator(tracer, "neg", callOperator(tracer, "floordiv", span, call[2]));
  return callOperator(tracer, "max", steps, Value::ofInteger(0));
}

Value deriveIndex(const Call& call) {
  return callOperator(call.tracer, "add", call[1], callOperator(call.tracer, "mul", call[0], call[2]));
}

constexpr AtenOperator kOperators[] = {
    {"add sub mul div truediv floordiv remainder mod pow max sym_max min sym_min eq ne lt gt le ge", "a b",
     compute},
    {"neg abs floor ceil round sqrt _sym_sqrt", "a", compute},
    {"exp expm1 log log10 log1p sin cos tan asin acos atan atan2 sinh cosh tanh erf fmod isnan isinf "
     "isfinite",
     "a b", analytic},
    {"__and__ __or__ __xor__ and or xor", "a b", bitwise},
    {"__range_length", "lo hi step", rangeLength},
    {"__derive_index", "index start step", deriveIndex},
};

}  // namespace

AtenOperators numberOperators() { return kOperators; }

}  // namespace reflexarc::torch
