//! A copy of the values of one launch's parameters, in which pointers can be replaced.

use crate::short_lists::Words;
use berth_abi::cuda::{Pointer, SIZES, Signature};
use berth_abi::{Condition, Field};
use berth_backend::cuda_program::Geometry;
use berth_sys::address::{HostAddress, HostRange};
use smallvec::SmallVec;

const WORD: usize = size_of::<usize>();

pub struct Parameters {
    bytes: SmallVec<[u8; 256]>,
    /// Of each parameter, and then the end of the last.
    starts: Words,
}

/// Where the program has the values. `list` is the array of their addresses that it launches with.
pub fn on_host(signature: &Signature, list: HostAddress) -> impl Iterator<Item = HostRange> {
    let value = move |(index, &bytes)| HostRange {
        start: HostAddress((list + index * WORD).read_word()),
        bytes,
    };
    signature.parameter_bytes.iter().enumerate().map(value)
}

pub fn list_on_host(signature: &Signature, list: HostAddress) -> HostRange {
    HostRange { start: list, bytes: signature.parameter_bytes.len() * WORD }
}

impl Parameters {
    pub fn read(signature: &Signature, list: HostAddress) -> Parameters {
        let (mut bytes, mut starts) = (SmallVec::new(), Words::from_slice(&[0]));
        for value in on_host(signature, list) {
            let start = bytes.len();
            bytes.resize(start + value.bytes, 0);
            value.copy_to(HostRange::of_mut(&mut bytes[start..]).start);
            starts.push(bytes.len());
        }
        Parameters { bytes, starts }
    }

    fn field(&self, Field { holder: parameter, offset, bytes }: Field<usize>) -> usize {
        let mut word = [0; WORD];
        word[..bytes].copy_from_slice(&self.bytes[self.starts[parameter] + offset..][..bytes]);
        usize::from_le_bytes(word)
    }

    pub fn get(&self, pointer: &Pointer) -> usize {
        self.field(Field { holder: pointer.parameter, offset: pointer.offset, bytes: WORD })
    }

    pub fn set(&mut self, pointer: &Pointer, value: usize) {
        self.bytes[self.starts[pointer.parameter] + pointer.offset..][..WORD]
            .copy_from_slice(&value.to_le_bytes());
    }

    pub fn fields(&self, fields: &[Field<usize>]) -> Words {
        fields.iter().map(|&field| self.field(field)).collect()
    }

    /// The first word of each parameter, and then the fields.
    pub fn words(&self, fields: &[Field<usize>]) -> Words {
        let first_word = |(parameter, ends): (usize, &[usize])| {
            self.field(Field { holder: parameter, offset: 0, bytes: (ends[1] - ends[0]).min(WORD) })
        };
        self.starts.windows(2).enumerate().map(first_word).chain(self.fields(fields)).collect()
    }

    /// What a signature's terms name, for the thread whose places `place` gives from the sizes.
    pub fn terms(
        &self,
        signature: &Signature,
        geometry: Geometry,
        place: fn(usize) -> usize,
    ) -> Words {
        let sizes: [_; SIZES] = std::array::from_fn(|index| {
            [geometry.block, geometry.grid][index / 3][index % 3] as usize
        });
        self.words(&signature.fields).into_iter().chain(sizes).chain(sizes.map(place)).collect()
    }

    /// The list for a function that takes more words after the parameters. It borrows from both.
    pub fn list(&self, more: &[usize]) -> SmallVec<[HostAddress; 32]> {
        let (own, added) = (HostRange::of(&self.bytes).start, HostAddress(more.as_ptr() as usize));
        let own = self.starts[..self.starts.len() - 1].iter().map(|&start| own + start);
        own.chain((0..more.len()).map(|index| added + index * WORD)).collect()
    }
}

/// A proof is tried for the first thread, for one in the middle and for the last.
const WITNESSES: [fn(usize) -> usize; 3] = [|_| 0, |size| size / 2, |size| size.saturating_sub(1)];

/// Some thread of this launch is sure to write through the pointer.
pub fn is_write_proved(
    pointer: &Pointer,
    signature: &Signature,
    parameters: &Parameters,
    geometry: Geometry,
) -> bool {
    WITNESSES.into_iter().any(|place| {
        let words = parameters.terms(signature, geometry, place);
        pointer.writes_if.iter().any(|all| all.iter().all(|one: &Condition| one.holds(&words)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_replaced_pointer_shows_in_the_fields_and_not_in_the_programs_own_values() {
        let (flag, structure) = ([7_u8], [1_usize, 0x1000, 3]);
        let list = [flag.as_ptr() as usize, structure.as_ptr() as usize];
        let pointer = Pointer::unknown("s+8".into(), 1, 8);
        let signature = Signature::unknown(vec![1, 24], vec![pointer.clone()]);
        let mut parameters = Parameters::read(&signature, HostAddress(list.as_ptr() as usize));
        assert_eq!(parameters.get(&pointer), 0x1000);
        parameters.set(&pointer, 0x2000);
        let fields = [(8, 8), (16, 4)].map(|(offset, bytes)| Field { holder: 1, offset, bytes });
        assert_eq!(parameters.words(&fields)[..], [7, 1, 0x2000, 3]);
        assert_eq!((parameters.list(&[])[1] + 8).read_word(), 0x2000);
        assert_eq!(structure[1], 0x1000);
    }
}
