//! What Flang's library does to the program's memory. Its names are reserved, and it is linked statically, so there is no
//! provider to check. A call that is not here may do anything, as may one that is given an array of a derived type.

use super::Effect::{self, Counted, Described, Fixed, Wait};
use crate::llvm::{Opcode, Value};
use berth_abi::Touch::{self, Overwrite, Read, Write};

const PREFIX: &str = "_FortranA";
/// Each has the array's descriptor first.
pub const ALLOCATIONS: [&str; 4] = [
    "_FortranAAllocatableAllocate",
    "_FortranAAllocatableAllocateSource",
    "_FortranAPointerAllocate",
    "_FortranAPointerAllocateSource",
];
/// These may allocate an array and fill it.
pub const FILLING: [&str; 3] =
    ["_FortranAAllocatableAllocateSource", "_FortranAPointerAllocateSource", "_FortranAAssign"];
/// Of a descriptor with 15 dimensions and a type.
const DESCRIPTOR_BYTES: u64 = 400;
/// Of the widest complex number.
const SCALAR_BYTES: u64 = 32;

/// The lists have how names start, after the prefix. These read arrays, and make any result anew.
const READING: &str = "AllDim Any Adjust Count Cshift DotProduct Eoshift Findloc IAll IAny IParity Matmul Maxloc Maxval \
    Minloc Minval Norm2 Pack Parity Product Repeat Reshape Spread Sum Transfer Transpose Trim Unpack";
/// These follow no descriptor's address.
const ON_DESCRIPTORS: &str = "AllocatableApplyMold AllocatableInit AllocatableSetBounds IsContiguous LboundDim \
    PointerApplyMold PointerAssociate PointerIsAssociated PointerNullify PointerSetBounds Size";
const ON_VALUES: &str = "ArgumentCount Ceiling ErfcScaled Exponent FPow Floor Fraction IsFinite IsNaN Mod Nearest Nint RRSpacing \
    Scale SetExponent Spacing UPow cpow zpow ioBeginBackspace ioBeginClose ioBeginEndfile ioBeginExternalList \
    ioBeginFlush ioBeginOpen ioBeginRewind ioBeginUnformatted ioEnableHandlers ioEndIoStatement ioGetSize ioOutputComplex \
    ioOutputInteger ioOutputLogical ioOutputReal ioSetPos ioSetRec";
const CLOCKS: &str = "CpuTime SystemClockCount";
const SCALAR_INPUT: &str = "ioGetNewUnit ioInputComplex ioInputInteger ioInputLogical ioInputReal";
const SETTINGS: &str = "ioSetAccess ioSetAction ioSetAdvance ioSetBlank ioSetDecimal ioSetDelim ioSetFile ioSetForm \
    ioSetPad ioSetPosition ioSetRound ioSetSign ioSetStatus";

pub fn effects(call: Value, name: &str) -> Option<Vec<Effect>> {
    let name = name.strip_prefix(PREFIX)?;
    let is_among = |starts: &str| starts.split_whitespace().any(|start| name.starts_with(start));
    let text = |touch, index| Counted(touch, index, [&[1][..], &[2], &[3]][index]);
    let format = |index| vec![text(Read, index), Described(Read, index + 2)];
    // Any other pointer is to the source file's name.
    let descriptors = || {
        let is_descriptor = |argument: Value| argument.type_of().is_pointer() && !is_text(argument);
        (0..call.arguments().len()).filter(move |&index| is_descriptor(call.operand(index)))
    };
    let arrays = |touch: Touch, first| {
        descriptors().filter(move |&index| index >= first).map(move |index| Described(touch, index))
    };
    Some(match name {
        "Assign" | "AssignExplicitLengthCharacter" | "AssignTemporary" | "ShallowCopyDirect" => {
            vec![Described(Read, 1), Described(Overwrite, 0)]
        }
        "CopyInAssign" => vec![Described(Read, 1)],
        // It frees the copy.
        "CopyOutAssign" => {
            vec![Described(Read, 1), Described(Overwrite, 0), Described(Overwrite, 1)]
        }
        "RandomNumber" => vec![Described(Overwrite, 0)],
        "AllocatableAllocate" => vec![Fixed(Write, 0, DESCRIPTOR_BYTES), Described(Write, 3)],
        "PointerAllocate" => vec![Fixed(Write, 0, DESCRIPTOR_BYTES), Described(Write, 2)],
        "AllocatableAllocateSource" | "PointerAllocateSource" => {
            vec![Fixed(Write, 0, DESCRIPTOR_BYTES), Described(Read, 1), Described(Write, 3)]
        }
        "AllocatableDeallocate" => vec![Described(Overwrite, 0), Described(Write, 2)],
        // With `stat`, it may fail and leave the array as it is.
        "PointerDeallocate" if call.operand(1).is_zero() => vec![Described(Overwrite, 0)],
        "PointerDeallocate" => arrays(Write, 0).collect(),
        "MoveAlloc" if call.operand(3).is_zero() => {
            vec![Described(Overwrite, 0), Fixed(Write, 1, DESCRIPTOR_BYTES)]
        }
        "All" => arrays(Read, 0).collect(),
        "CharacterCompareScalar1" => vec![Counted(Read, 0, &[2]), Counted(Read, 1, &[3])],
        "ioBeginExternalFormattedInput" | "ioBeginExternalFormattedOutput" => format(0),
        "ioBeginInternalListInput" => vec![text(Read, 0)],
        "ioBeginInternalListOutput" => vec![text(Write, 0)],
        "ioBeginInternalFormattedInput" => [vec![text(Read, 0)], format(2)].concat(),
        "ioBeginInternalFormattedOutput" => [vec![text(Write, 0)], format(2)].concat(),
        "ioOutputAscii" => vec![text(Read, 1)],
        "ioInputAscii" | "ioGetIoMsg" => vec![text(Write, 1)],
        "ioOutputDescriptor" => vec![Described(Read, 1)],
        "ioInputDescriptor" => vec![Described(Write, 1)],
        _ if is_among(SETTINGS) => vec![text(Read, 1)],
        _ if is_among(SCALAR_INPUT) => vec![Fixed(Write, 1, SCALAR_BYTES)],
        _ if is_among(CLOCKS) => vec![Wait],
        _ if is_among(ON_VALUES) => Vec::new(),
        _ if is_among(ON_DESCRIPTORS) => descriptors()
            .map(|index| Fixed(if index == 0 { Write } else { Read }, index, DESCRIPTOR_BYTES))
            .collect(),
        // A complex result comes first.
        _ if name.starts_with("Cpp") && !name.contains("Reduce") => {
            arrays(Read, 1).chain([Fixed(Write, 0, SCALAR_BYTES)]).collect()
        }
        _ if is_among(READING) && !name.contains("Direct") => arrays(Read, 0).collect(),
        _ => return None,
    })
}

/// LLVM may have joined the calls of several files.
fn is_text(pointer: Value) -> bool {
    let is_choice = pointer.is(Opcode::LLVMPHI) || pointer.is(Opcode::LLVMSelect);
    let is_constant =
        |pointer: Value| pointer.type_of().is_pointer() && pointer.constant_string().is_some();
    is_constant(pointer) || (is_choice && pointer.operands().any(is_constant))
}
