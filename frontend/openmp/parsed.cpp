// A pragma's handler runs ahead of the parser, so Clang's scopes are not yet the directive's. An
// attribute's handler runs at the right time, and can still add tokens. So a question for Clang is
// written as an attribute of Berth's own, on a declaration that nothing uses.
#include "parsed.h"
#include "clang/AST/ASTContext.h"
#include "clang/AST/Attr.h"
#include "clang/Sema/ParsedAttr.h"
#include <deque>

namespace berth::openmp {

namespace {

struct Question {
  Preprocessor &PP;
  bool IsStatement;
  Continuation Then;
};

// Each stays, since the parser meets it again in every copy of a statement.
std::deque<Question> Questions;

Value valueOf(const Expr &Parsed, const ASTContext &Context) {
  Expr::EvalResult Result;
  if (Parsed.isInstantiationDependent())
    return {std::nullopt, true};
  return Parsed.EvaluateAsInt(Result, Context) ? Value{Result.Val.getInt().getExtValue()} : Value();
}

// Reads up to the next block, and what is in it. The closing brace is then the last token.
std::pair<Tokens, Tokens> readBlock(Preprocessor &PP) {
  Tokens Before, Block;
  Token Next;
  do
    PP.Lex(Next), Before.push_back(Next);
  while (!Next.isOneOf(tok::l_brace, tok::eof));
  for (int Depth = 1; Depth > 0 && Next.isNot(tok::eof); Block.push_back(Next))
    PP.Lex(Next), Depth += Next.is(tok::l_brace) - Next.is(tok::r_brace);
  return {Before, Block};
}

// Its arguments are the question's number and the expressions.
struct Evaluate : ParsedAttrInfo {
  Evaluate() {
    static constexpr Spelling Name{AttributeCommonInfo::AS_GNU, "berth_evaluate"};
    constexpr unsigned AnyNumber = 15;
    Spellings = Name, NumArgs = 1, OptArgs = AnyNumber;
  }

  // The parser is at the declaration's semicolon.
  AttrHandling handleDeclAttribute(Sema &, Decl *Unused, const ParsedAttr &Written) const override {
    SmallVector<Value> Values;
    for (unsigned Index = 0; Index < Written.getNumArgs() && Written.isArgExpr(Index); Index++)
      Values.push_back(valueOf(*Written.getArgAsExpr(Index), Unused->getASTContext()));
    const size_t Number = Values.empty() ? SIZE_MAX : Values[0].Constant.value_or(-1);
    if (Number >= Questions.size())
      return NotHandled;
    const Question &Asked = Questions[Number];
    auto [All, Block] = Asked.IsStatement ? readBlock(Asked.PP) : std::pair<Tokens, Tokens>();
    const Run End = Run(Block).take_back();
    All.append(Asked.Then(ArrayRef(Values).drop_front(), Run(Block).drop_back(End.size())));
    llvm::append_range(All, End);
    // The preprocessor's watchers have seen the statement.
    auto Stream = std::make_unique<Token[]>(All.size());
    llvm::copy(All, Stream.get());
    Asked.PP.EnterTokenStream(std::move(Stream), All.size(), /*DisableMacroExpansion=*/true,
                              /*IsReinject=*/true);
    return AttributeApplied;
  }
};

struct Copied : ParsedAttrInfo {
  Copied() {
    static constexpr Spelling Name{AttributeCommonInfo::AS_GNU, "berth_copied"};
    Spellings = Name;
  }

  AttrHandling handleDeclAttribute(Sema &, Decl *Static, const ParsedAttr &) const override {
    const auto *Variable = dyn_cast<VarDecl>(Static);
    if (!Variable || !Variable->isStaticLocal())
      return AttributeApplied;
    ASTContext &Context = Static->getASTContext();
    const QualType Element = Context.getBaseElementType(Variable->getType());
    const CXXRecordDecl *Class = Element->getAsCXXRecordDecl();
    DiagnosticsEngine &Engine = Context.getDiagnostics();
    if (!Element.isConstQualified() ||
        (Class && Class->hasDefinition() && Class->hasMutableFields()))
      Engine.Report(Static->getLocation(),
                    Engine.getCustomDiagID(DiagnosticsEngine::Error,
                                           "each variant of the directive would have its own copy "
                                           "of this static variable; declare it before"));
    else if (Context.getLangOpts().CPlusPlus)
      // Each copy would run an initialiser of its own.
      Static->addAttr(ConstInitAttr::CreateImplicit(
          Context, Static->getLocation(), ConstInitAttr::GNU_require_constant_initialization));
    return AttributeApplied;
  }
};

const ParsedAttrInfoRegistry::Add<Evaluate> Evaluations("berth_evaluate", "");
const ParsedAttrInfoRegistry::Add<Copied> Copies("berth_copied", "");

} // namespace

Tokens afterEvaluating(const Writer &Write, ArrayRef<Tokens> Expressions,
                       std::optional<Run> Statement, Continuation Then) {
  const std::string Number = std::to_string(Questions.size());
  Questions.push_back({Write.PP, Statement.has_value(), std::move(Then)});
  Tokens Arguments = Write(Number);
  for (const Tokens &Expression : Expressions)
    Arguments.append(Write(", __0", {Write.quiet(Expression)}));
  Tokens Declaration = Write(
      "typedef char __berth_asks" + Number + " __attribute__((berth_evaluate(__0)));", {Arguments});
  if (!Statement)
    return Declaration;
  // Clang parses `bounded` and then drops it, so that nothing comes between `target` and `teams`.
  return Write("__attribute__((bounded(({ __0 0; })))) { __1 }", {Declaration, *Statement});
}

Tokens forCopying(const Writer &Write, Run Statement) {
  Tokens All;
  for (const Token &Next : Statement) {
    const bool IsInParameter = !All.empty() && All.back().is(tok::l_square);
    All.push_back(Next);
    if (Next.isOneOf(tok::kw_static, tok::kw_thread_local) && !IsInParameter)
      All.append(Write("__attribute__((berth_copied))"));
  }
  return All;
}

} // namespace berth::openmp
