#include <algorithm>

#include "core/error.h"
#include "core/limits.h"
#include "io/json.h"
#include "models/torch/script/syntax.h"

namespace reflexarc::torch {
namespace {

using Form = Expression::Form;

/// An `elif` is written as an `if` inside an `else`, so blocks nest deeper than in the source.
constexpr size_t kMaxBlockDepth = 2 * kMaxNesting;

bool isDigit(char c) { return c >= '0' && c <= '9'; }

bool isNameCharacter(char c) {
  const auto byte = static_cast<uint8_t>(c);
  return isDigit(c) || c == '_' || byte >= 0x80 || ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z');
}

/// Reads one logical line. Throws `unsupported` for syntax that it does not know.
class LineParser {
 public:
  explicit LineParser(std::string_view line) : rest_(line) {}

  Statement statement() {
    Statement result;
    using Kind = Statement::Form;
    if (takeWord("pass") || takeWord("import")) return result;
    if (takeWord("def")) return function();
    if (takeWord("class")) {
      result.form = Kind::Class;
      result.name = name();
      if (!rest_.starts_with(':')) result.value = expression();
    } else if (takeWord("for")) {
      result.form = Kind::For;
      result.target = list();
      if (!takeWord("in") || !takeWord("range")) giveUp();
      result.value = expression();
    } else if (takeWord("with")) {
      result.form = Kind::With;
      result.value = expression();
      if (takeWord("as")) result.target = expression();
    } else {
      result.form = takeWord("if")       ? Kind::If
                    : takeWord("while")  ? Kind::While
                    : takeWord("return") ? Kind::Return
                    : takeWord("del")    ? Kind::Delete
                                         : Kind::Evaluate;
      result.value = list();
      if (result.is(Kind::Evaluate)) assignment(result);
    }
    take(':');
    skipSpace(rest_);
    if (!rest_.empty()) giveUp();
    return result;
  }

 private:
  [[noreturn]] static void giveUp() { fail(ErrorCode::Unsupported, ""); }

  bool take(char symbol) {
    skipSpace(rest_);
    return takePrefix(rest_, {&symbol, 1});
  }

  void expect(char symbol) {
    if (!take(symbol)) giveUp();
  }

  bool takeWord(std::string_view word) {
    skipSpace(rest_);
    if (rest_.size() > word.size() && isNameCharacter(rest_[word.size()])) return false;
    return takePrefix(rest_, word);
  }

  std::string name() {
    skipSpace(rest_);
    const auto length =
        static_cast<size_t>(std::find_if_not(rest_.begin(), rest_.end(), isNameCharacter) - rest_.begin());
    if (length == 0) giveUp();
    std::string word(rest_.substr(0, length));
    rest_.remove_prefix(length);
    return word;
  }

  void assignment(Statement& statement) {
    const bool isDeclared = take(':');
    if (isDeclared) statement.type = expression();
    const bool hasValue = take('=');
    if (!isDeclared && !hasValue) return;
    statement.form = hasValue ? Statement::Form::Assign : Statement::Form::Pass;
    statement.target = std::move(statement.value);
    statement.value = hasValue ? list() : Expression();
    if (statement.target.is(Form::Name)) statement.name = statement.target.text;
  }

  Statement function() {
    Statement result;
    result.form = Statement::Form::Function;
    result.name = name();
    expect('(');
    while (!take(')')) {
      if (!take('*')) {
        Parameter& parameter = result.parameters.emplace_back();
        parameter.name = name();
        if (take(':')) parameter.type = expression();
        if (take('=')) parameter.fallback = expression();
      }
      take(',');
    }
    return result;
  }

  /// One expression, or a tuple without brackets.
  Expression list() {
    Expression first = expression();
    if (!take(',')) return first;
    Expression tuple = wrap(Form::Tuple, std::move(first));
    for (skipSpace(rest_); !rest_.empty() && !rest_.starts_with('='); skipSpace(rest_)) {
      tuple.parts.push_back(expression());
      if (!take(',')) break;
    }
    return tuple;
  }

  static Expression wrap(Form form, Expression inner) {
    Expression outer;
    outer.form = form;
    outer.parts.push_back(std::move(inner));
    return outer;
  }

  /// Says whether there was a comma.
  bool takeParts(Expression& whole, char closing) {
    bool hasComma = false;
    while (!take(closing)) {
      Expression part = expression();
      if (whole.is(Form::Call) && part.is(Form::Name) && take('=')) {
        std::string keyword = std::move(part.text);
        part = wrap(Form::Keyword, expression());
        part.text = std::move(keyword);
      }
      whole.parts.push_back(std::move(part));
      if (whole.is(Form::Dict)) {
        expect(':');
        whole.parts.push_back(expression());
      }
      if (!take(',')) {
        expect(closing);
        break;
      }
      hasComma = true;
    }
    return hasComma;
  }

  Expression expression() {
    const size_t outer = depth_;
    descend();
    Expression result = atom();
    for (;; descend()) {
      if (take('.')) {
        result = wrap(Form::Attribute, std::move(result));
        result.text = name();
      } else if (take('(')) {
        result = wrap(Form::Call, std::move(result));
        takeParts(result, ')');
      } else if (take('[')) {
        result = wrap(Form::Subscript, std::move(result));
        takeParts(result, ']');
      } else {
        depth_ = outer;
        return result;
      }
    }
  }

  void descend() {
    if (++depth_ > kMaxBlockDepth)
      fail(ErrorCode::Limit, "an expression nests deeper than {}", kMaxBlockDepth);
  }

  Expression atom() {
    Expression result;
    if (take('-'))
      return isDigit(rest_.empty() ? ' ' : rest_[0]) ? number(true) : wrap(Form::Negation, expression());
    if (take('"')) return text();
    if (take('(')) {
      result.form = Form::Tuple;
      if (!takeParts(result, ')') && result.parts.size() == 1) return std::move(result.parts[0]);
    } else if (take('[')) {
      result.form = Form::List;
      takeParts(result, ']');
    } else if (take('{')) {
      result.form = Form::Dict;
      takeParts(result, '}');
    } else if (!rest_.empty() && isDigit(rest_[0])) {
      return number(false);
    } else {
      result.form = Form::Name;
      result.text = name();
    }
    return result;
  }

  Expression number(bool isNegative) {
    const std::string_view start = rest_;
    Expression result;
    uint64_t magnitude = 0;
    for (; !rest_.empty() && isDigit(rest_[0]); rest_.remove_prefix(1))
      magnitude = magnitude * 10 + digitValue(rest_[0]);
    result.form = Form::Integer;
    result.integer = static_cast<int64_t>(isNegative ? 0 - magnitude : magnitude);
    if (!rest_.starts_with('.') && !rest_.starts_with('e')) return result;

    // JSON's numbers are the same, but for the digit that they need behind a point.
    std::string digits(start.substr(0, start.find_first_not_of("0123456789.e+-")));
    rest_ = start.substr(digits.size());
    if (digits.find('.') != std::string::npos) digits.insert(std::min(digits.find('e'), digits.size()), "0");
    result.form = Form::Real;
    result.real = parseJson(digits).asNumber() * (isNegative ? -1 : 1);
    return result;
  }

  Expression text() {
    Expression result;
    result.form = Form::Text;
    while (!takePrefix(rest_, "\"")) {
      const bool isEscaped = takePrefix(rest_, "\\");
      if (rest_.empty()) giveUp();
      const size_t control = isEscaped ? std::string_view("abtnvfr").find(rest_[0]) : std::string_view::npos;
      char character = control == std::string_view::npos ? rest_[0] : static_cast<char>('\a' + control);
      if (isEscaped && isDigit(character) && rest_.size() > 3) {
        character =
            static_cast<char>(digitValue(rest_[0]) * 64 + digitValue(rest_[1]) * 8 + digitValue(rest_[2]));
        rest_.remove_prefix(2);
      }
      result.text += character;
      rest_.remove_prefix(1);
    }
    return result;
  }

  std::string_view rest_;
  size_t depth_ = 0;
};

/// Splits a source into logical lines, which go on while a bracket is open, and nests them by indentation.
class BlockParser {
 public:
  explicit BlockParser(std::string_view source) : rest_(source) { advance(); }

  Statements block(size_t depth) {
    if (depth > kMaxBlockDepth) fail(ErrorCode::Limit, "the code nests deeper than {}", kMaxBlockDepth);
    Statements statements;
    for (const size_t own = indent_; !line_.empty() && indent_ >= own;) {
      if (indent_ > own) fail(ErrorCode::Format, "the code is badly indented");
      const bool isElse = line_ == "else:" && !statements.empty();
      if (!isElse) statements.push_back(statement());
      const bool opensBlock = line_.ends_with(':');
      advance();
      if (opensBlock && indent_ > own)
        (isElse ? statements.back().otherwise : statements.back().body) = block(depth + 1);
    }
    return statements;
  }

  bool isDone() const { return line_.empty(); }

 private:
  Statement statement() const {
    try {
      return LineParser(line_).statement();
    } catch (const Error& error) {
      if (error.code() == ErrorCode::Limit) throw;
      constexpr size_t kShownCharacters = 60;
      Statement unreadable;
      unreadable.form = Statement::Form::Unreadable;
      unreadable.name = format("the statement `{}`", textBefore(line_, "\n").substr(0, kShownCharacters));
      return unreadable;
    }
  }

  size_t endOfLine() const {
    int64_t open = 0;
    bool isInText = false;
    for (size_t at = 0; at < rest_.size(); ++at) {
      const char c = rest_[at];
      if (c == '"') isInText = !isInText;
      if (isInText) {
        at += c == '\\' ? 1 : 0;
      } else if (c == '\n' && open <= 0) {
        return at;
      } else {
        open += c == '(' || c == '[' || c == '{' ? 1 : c == ')' || c == ']' || c == '}' ? -1 : 0;
      }
    }
    if (isInText || open > 0) fail(ErrorCode::Format, "the code ends inside a bracket or a string");
    return rest_.size();
  }

  void advance() {
    for (line_ = {}, indent_ = 0; line_.empty() && !rest_.empty();) {
      indent_ = std::min(rest_.find_first_not_of(' '), rest_.size());
      rest_.remove_prefix(indent_);
      const bool isComment = rest_.starts_with('#');
      const size_t end = isComment ? textBefore(rest_, "\n").size() : endOfLine();
      if (!isComment) line_ = rest_.substr(0, end);
      line_ = line_.substr(0, line_.find_last_not_of(" \r") + 1);
      rest_.remove_prefix(std::min(end + 1, rest_.size()));
    }
  }

  std::string_view rest_;
  std::string_view line_;
  size_t indent_ = 0;
};

}  // namespace

std::string Expression::dottedName() const {
  if (!is(Form::Attribute)) return is(Form::Name) ? text : "";
  const std::string owner = parts[0].dottedName();
  return owner.empty() ? owner : joinPath(owner, text);
}

Statements parseScript(std::string_view source) {
  BlockParser parser(source);
  Statements statements = parser.block(0);
  if (!parser.isDone()) fail(ErrorCode::Format, "the code is badly indented");
  return statements;
}

const Statement* findStatement(const Statements& statements, std::string_view name) {
  for (const Statement& statement : statements) {
    if (statement.name == name) return &statement;
  }
  return nullptr;
}

}  // namespace reflexarc::torch
