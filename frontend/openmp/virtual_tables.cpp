#include "virtual_tables.h"
#include "host_notes.h"
#include "tree.h"
#include "clang/AST/ASTContext.h"
#include "clang/AST/ExprCXX.h"
#include "clang/Basic/Builtins.h"
#include "llvm/Support/xxhash.h"

namespace berth::openmp {

using namespace clang;

namespace {

class Portability {
  const ASTContext &Context;
  llvm::SmallPtrSet<const FunctionDecl *, 16> Seen;

  bool holdsFor(const Decl *Used) {
    if (const auto *Function = dyn_cast_or_null<FunctionDecl>(Used))
      return holdsFor(Function);
    const auto *Variable = dyn_cast_or_null<VarDecl>(Used);
    return !Variable || !Variable->hasGlobalStorage() ||
           OMPDeclareTargetDeclAttr::isDeclareTargetDeclaration(Variable) ||
           (Variable->getType().isConstQualified() && Variable->getType()->isArithmeticType() &&
            Variable->hasConstantInitialization());
  }

  bool holdsFor(const Stmt *Code) {
    if (!Code)
      return true;
    if (isa<CXXThrowExpr, CXXTryStmt, CXXTypeidExpr, CXXDynamicCastExpr, CXXNewExpr, CXXDeleteExpr,
            CXXDefaultArgExpr, CXXDefaultInitExpr, AsmStmt, OMPExecutableDirective>(Code))
      return false;
    const auto *Value = dyn_cast<Expr>(Code);
    const auto *Use = dyn_cast<DeclRefExpr>(Code);
    const auto *Member = dyn_cast<MemberExpr>(Code);
    const auto *Making = dyn_cast<CXXConstructExpr>(Code);
    const bool IsTooWide = Value && Value->getType()->isArithmeticType() &&
                           !Value->getType()->isAnyComplexType() &&
                           Context.getTypeSize(Value->getType()) > 64;
    return !IsTooWide && (!Use || holdsFor(Use->getDecl())) &&
           (!Member || holdsFor(Member->getMemberDecl())) &&
           (!Making || (holdsFor(Making->getConstructor()) &&
                        holdsFor(Making->getConstructor()->getParent()->getDestructor()))) &&
           llvm::all_of(Code->children(), [&](const Stmt *Part) { return holdsFor(Part); });
  }

public:
  explicit Portability(const ASTContext &Context) : Context(Context) {}

  bool holdsFor(const FunctionDecl *Function) {
    if (!Function || Function->isTrivial() || Function->isPureVirtual() ||
        !Seen.insert(Function->getCanonicalDecl()).second)
      return true;
    if (const unsigned Number = Function->getBuiltinID()) {
      const char *Header = Context.BuiltinInfo.getHeaderName(Number);
      return !Header || StringRef(Header) == "math.h" || Number == Builtin::BIprintf;
    }
    if (Function->getIdentifier() && Function->getName().starts_with("omp_"))
      return true;
    const auto isPortable = [&](const CXXCtorInitializer *Part) {
      return holdsFor(Part->getInit());
    };
    if (!Function->hasBody(Function) || !holdsFor(Function->getBody()))
      return false;
    if (isa<CXXDestructorDecl>(Function))
      return llvm::all_of(cast<CXXMethodDecl>(Function)->getParent()->fields(), [&](auto *Field) {
        const auto *Class = Field->getType()->getBaseElementTypeUnsafe()->getAsCXXRecordDecl();
        return !Class || holdsFor(Class->getDestructor());
      });
    const auto *Constructor = dyn_cast<CXXConstructorDecl>(Function);
    return !Constructor || llvm::all_of(Constructor->inits(), isPortable);
  }

  // Clang also emits the tables of its bases and of its members.
  bool holdsFor(const CXXRecordDecl &Class) {
    const auto isPortable = [&](const auto &Part) {
      const auto *Inner = Part.getType()->getBaseElementTypeUnsafe()->getAsCXXRecordDecl();
      return !Inner || holdsFor(*Inner);
    };
    return llvm::all_of(Class.methods(),
                        [&](const FunctionDecl *Method) {
                          return !cast<CXXMethodDecl>(Method)->isVirtual() || holdsFor(Method);
                        }) &&
           llvm::all_of(Class.bases(), isPortable) &&
           llvm::all_of(llvm::make_pointee_range(Class.fields()), isPortable);
  }
};

QualType typeOf(const CXXRecordDecl &Class) {
  return Class.getASTContext().getTypeDeclType(cast<TypeDecl>(&Class));
}

std::string nameFor(const CXXRecordDecl &Class) {
  const SourceManager &Sources = Class.getASTContext().getSourceManager();
  const std::string Own = typeOf(Class).getAsString() +
                          std::to_string(Sources.getPresumedLineNumber(Class.getLocation()));
  return "__berth_class" + llvm::utohexstr(llvm::xxh3_64bits(Own), false, 16);
}

// A clause that names a pointer to the class, and maps nothing.
OMPClause *naming(const CXXRecordDecl &Class) {
  ASTContext &Context = Class.getASTContext();
  const QualType Type = Context.getPointerType(typeOf(Class));
  // Clang names the table's entry after this variable's place, which is shared only with its table.
  const SourceManager &Sources = Context.getSourceManager();
  const SourceLocation At = Class.isExternallyVisible() || Sources.isInMainFile(Class.getLocation())
                                ? Class.getLocation()
                                : Sources.getLocForStartOfFile(Sources.getMainFileID());
  auto *Pointer = VarDecl::Create(Context, Context.getTranslationUnitDecl(), At, At,
                                  &Context.Idents.get(nameFor(Class)), Type, nullptr, SC_Static);
  Expr *Use = new (Context) DeclRefExpr(Context, Pointer, false, Type, VK_LValue, {});
  const SmallVector<OpenMPMapModifierKind> Modifiers(NumberOfOMPMapClauseModifiers,
                                                     OMPC_MAP_MODIFIER_unknown);
  return OMPMapClause::Create(Context, {}, Use, {}, {}, {nullptr}, nullptr, Modifiers,
                              SmallVector<SourceLocation>(NumberOfOMPMapClauseModifiers), {}, {},
                              OMPC_MAP_alloc, true, {});
}

using Classes = llvm::SetVector<const CXXRecordDecl *>;

// Clang takes a class's bases and members along, under the name of whichever variable it meets
// first. That differs between the host and the device, unless they have had their own turns.
void addWithParts(const CXXRecordDecl *Class, Classes &All) {
  Class = Class ? Class->getDefinition() : nullptr;
  if (!Class || !Class->isDynamicClass() || All.contains(Class))
    return;
  for (const FieldDecl *Member : Class->fields())
    addWithParts(Member->getType()->getAsCXXRecordDecl(), All);
  for (const CXXBaseSpecifier &Base : Class->bases())
    addWithParts(Base.getType()->getAsCXXRecordDecl(), All);
  All.insert(Class);
}

// Those whose tables Clang registers by itself.
Classes namedBy(const OMPExecutableDirective &Target) {
  Classes Named;
  for (const auto *Map : Target.getClausesOfKind<OMPMapClause>())
    for (const Stmt *Item : Map->children())
      if (const auto *Member = dyn_cast<MemberExpr>(Item);
          isa<DeclRefExpr>(Member ? Member->getBase() : Item)) {
        const QualType Type = cast<Expr>(Item)->getType();
        addWithParts((Type->isPointerType() ? Type->getPointeeType() : Type)->getAsCXXRecordDecl(),
                     Named);
      }
  return Named;
}

// The polymorphic classes that the region's variables are, hold or point to.
SmallVector<const CXXRecordDecl *> reachedBy(const OMPExecutableDirective &Target) {
  SmallVector<const CXXRecordDecl *> Reached;
  for (const auto &Capture : Target.getCapturedStmt(llvm::omp::OMPD_target)->captures()) {
    if (!Capture.capturesVariable() && !Capture.capturesVariableByCopy())
      continue;
    const Type *Element = Capture.getCapturedVar()->getType().getNonReferenceType().getTypePtr();
    while (Element->isPointerType() || Element->isArrayType())
      Element = Element->getPointeeOrArrayElementType();
    if (const auto *Class = Element->getAsCXXRecordDecl();
        Class && Class->hasDefinition() && Class->isPolymorphic())
      Reached.push_back(Class->getDefinition());
  }
  return Reached;
}

} // namespace

void VirtualTables::note(const CXXRecordDecl &Completed) {
  const SourceManager &Sources = Compiler.getSourceManager();
  if (Completed.isPolymorphic() && !Completed.isDependentContext() &&
      !Sources.isInSystemHeader(Completed.getLocation()))
    Polymorphic.push_back(&Completed);
}

bool VirtualTables::isWanted(const CXXRecordDecl &Class) {
  const auto [Verdict, IsNew] = Verdicts.try_emplace(&Class, false);
  if (!IsNew || Class.isAbstract())
    return Verdict->second;
  const std::string Comment = "# " + nameFor(Class);
  if (Compiler.getLangOpts().OpenMPIsTargetDevice) {
    Notes = Notes ? Notes : notesOfHost(Compiler).value_or("");
    Verdict->second = StringRef(*Notes).contains(Comment);
  } else if (Portability(Class.getASTContext()).holdsFor(Class)) {
    noteForDevice(Compiler, Comment);
    Verdict->second = true;
  }
  return Verdict->second;
}

void VirtualTables::addTo(Stmt *Code) {
  // Clang 19 registers no tables.
  if (LLVM_VERSION_MAJOR == 19 || !Code || Polymorphic.empty() || isa<LambdaExpr>(Code))
    return;
  if (auto *Captured = dyn_cast<CapturedStmt>(Code))
    return addTo(Captured->getCapturedStmt());
  auto *Target = dyn_cast<OMPExecutableDirective>(Code);
  if (!Target || !isOpenMPTargetExecutionDirective(Target->getDirectiveKind()))
    return void(llvm::for_each(Code->children(), [&](Stmt *Child) { addTo(Child); }));
  const ASTContext &Context = Compiler.getASTContext();
  const auto Reached = reachedBy(*Target);
  Classes All = namedBy(*Target);
  for (const CXXRecordDecl *Class : Polymorphic) {
    const auto mayBe = [&](const CXXRecordDecl *Base) {
      return Class == Base ||
             (Class->isDerivedFrom(Base) &&
              Context.getTypeSize(typeOf(*Class)) == Context.getTypeSize(typeOf(*Base)));
    };
    if (llvm::any_of(Reached, mayBe) && isWanted(*Class))
      addWithParts(Class, All);
  }
  if (All.empty())
    return;
  SmallVector<OMPClause *> Clauses(llvm::map_range(llvm::make_pointee_range(All), naming));
  llvm::append_range(Clauses, Target->clauses());
  ClauseSetter::set(*Target, Clauses, Target->getAssociatedStmt(), Context);
}

} // namespace berth::openmp
