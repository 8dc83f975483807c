// Which constructs a directive is within. The parser cannot say: it reads a token ahead, and puts
// off the bodies of member functions. So this follows the tokens, and finds where statements end.
#pragma once
#include "bindings.h"

namespace berth::openmp {

class Nesting {
  struct Construct {
    // The first token of its statement, and the number of braces around that.
    size_t Start, Depth;
    // Several for a metadirective whose choice is not yet made.
    SmallVector<Clauses, 1> Variants;
  };

  // Those that may not have ended, and the tokens from the first of them on.
  SmallVector<Construct, 0> Open;
  SmallVector<tok::TokenKind, 0> Kinds;
  size_t Depth = 0;
  // The directive or the attribute that is being read, and the last token.
  Tokens Pending;
  tok::TokenKind Last = tok::unknown;

  void open(ArrayRef<Clauses> Variants);

public:
  Bindings Names;

  // Takes each token that the parser gets. Returns the directives of an attribute that ends here.
  SmallVector<Clauses, 0> record(const Token &Next);

  // From the outermost construct on, each one's variants.
  SmallVector<ArrayRef<Clauses>> around();
  bool isInTarget();

  // Reads the statement of the directive that has just ended. It may have to read one token more.
  std::pair<Tokens, Tokens> readStatement(Preprocessor &PP, ArrayRef<Clauses> Variants);
};

} // namespace berth::openmp
