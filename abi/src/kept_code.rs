//! The IR that a GPU's object keeps, so that the device link can compile its kernels again with their callees
//! from other objects.

use crate::VERSION;
use strum::{Display, EnumString};

/// What a compilation for a GPU does about that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum Stage {
    /// It keeps its IR, if it calls another file or another could call it.
    Keep,
    /// Its input is kept IR. That of the other objects lies beside it, in the files that [`part_name`] names.
    Resume,
    /// Its source is empty, and the parts in the current folder are those for [`crate::late_lifting`].
    Lift,
}

pub struct KeptCode<'a> {
    /// Those of the compiler's that shape the code after the front end.
    pub arguments: Vec<&'a str>,
    pub bitcode: &'a [u8],
}

const WITH_VALUE: [&str; 3] = ["-mllvm", "-target-cpu", "-target-feature"];
/// By how they start. Two files' code is mixed only if they agree in these.
const OF_ARITHMETIC: [&str; 11] = [
    "-fapprox-func",
    "-fdenormal-fp-math",
    "-ffast-math",
    "-ffinite-math-only",
    "-ffp-contract=",
    "-fno-signed-zeros",
    "-freciprocal-math",
    "-funsafe-math-optimizations",
    "-menable-no-",
    "-mreassociate",
    "-nvptx-",
];
const OTHERS: [&str; 10] = [
    "-O",
    "-Rpass",
    "-debug-info-kind=",
    "-debugger-tuning=",
    "-dwarf-version=",
    "-fno-dwarf-directory-asm",
    "-fno-unroll-loops",
    "-funroll-loops",
    "-mcmodel=",
    "-vectorize-",
];
/// The link gives its own.
const REPLACED: [&str; 3] = ["-berth-runtime=", "-berth-link=", "-berth-auto"];

/// The variable that holds it starts so. Another Berth's is ignored.
pub fn symbol_prefix() -> String {
    format!("__berth_kept_{VERSION}_")
}

pub fn part_name(index: usize) -> String {
    format!("{index}.bc")
}

fn starts_with_any(word: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| word.starts_with(start))
}

impl<'a> KeptCode<'a> {
    pub fn new(mut command: impl Iterator<Item = &'a str>, bitcode: &'a [u8]) -> KeptCode<'a> {
        let mut arguments = Vec::new();
        while let Some(word) = command.next() {
            if WITH_VALUE.contains(&word) {
                let value = command.next().filter(|value| !starts_with_any(value, &REPLACED));
                arguments.extend(value.into_iter().flat_map(|value| [word, value]));
            } else if starts_with_any(word, &OF_ARITHMETIC) || starts_with_any(word, &OTHERS) {
                arguments.push(word);
            }
        }
        KeptCode { arguments, bitcode }
    }

    /// Each argument ends in a zero, and another comes before the bitcode.
    pub fn encode(&self) -> Vec<u8> {
        let words = self.arguments.iter().flat_map(|word| word.bytes().chain([0]));
        words.chain([0]).chain(self.bitcode.iter().copied()).collect()
    }

    pub fn decode(bytes: &'a [u8]) -> Option<KeptCode<'a>> {
        let end = bytes.windows(2).position(|pair| pair == [0, 0])?;
        Some(KeptCode::new(str::from_utf8(&bytes[..end]).ok()?.split('\0'), &bytes[end + 2..]))
    }

    pub fn arithmetic(&self) -> impl Iterator<Item = &'a str> {
        self.arguments.iter().copied().filter(|word| starts_with_any(word, &OF_ARITHMETIC))
    }

    pub fn rounds_like(&self, other: &KeptCode) -> bool {
        self.arithmetic().eq(other.arithmetic())
    }

    /// The rest of the last argument that starts so.
    pub fn value_of(&self, start: &str) -> Option<&'a str> {
        self.arguments.iter().rev().find_map(|word| word.strip_prefix(start))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kept(command: &str) -> KeptCode<'_> {
        KeptCode::new(command.split(' '), &[0, 0, 7])
    }

    #[test]
    fn what_names_a_file_is_left_out_and_the_rest_comes_back() {
        let bytes = kept("-cc1 -O2 -o a.s -mllvm -berth-runtime=/x -target-cpu sm_90 a.c").encode();
        let KeptCode { arguments, bitcode } = KeptCode::decode(&bytes).unwrap();
        assert_eq!(
            (&arguments[..], bitcode),
            (&["-O2", "-target-cpu", "sm_90"][..], &[0, 0, 7][..])
        );
    }

    #[test]
    fn files_mix_unless_they_round_differently() {
        assert!(kept("-O2 -ffp-contract=on").rounds_like(&kept("-O3 -ffp-contract=on")));
        assert!(!kept("-O2 -ffp-contract=fast").rounds_like(&kept("-O2 -ffp-contract=off")));
    }
}
