//! The flags that Clang gives each item of a map clause: LLVM's `OpenMPOffloadMappingFlags`.

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct MapType: u64 {
        const TO = 0x1;
        const FROM = 0x2;
        const ALWAYS = 0x4;
        const DELETE = 0x8;
        /// The base is the address of a pointer, and the item is what it points to.
        const POINTER_AND_OBJECT = 0x10;
        const KERNEL_PARAMETER = 0x20;
        /// `use_device_ptr` or `use_device_addr`.
        const RETURN_ADDRESS = 0x40;
        const PRIVATE = 0x80;
        /// The base is a value, not an address.
        const LITERAL = 0x100;
        const IMPLICIT = 0x200;
        const CLOSE = 0x400;
        const PRESENT = 0x1000;
        const HOLD = 0x2000;
        /// The base is the address of a pointer that is to point at the item's device copy.
        const ATTACH = 0x4000;
        const NON_CONTIGUOUS = 1 << 44;
        /// One more than the index of the enclosing structure's item.
        const MEMBER_OF = 0xffff << 48;
    }
}

impl MapType {
    /// The index of the enclosing structure's item.
    pub fn parent(self) -> Option<usize> {
        ((self.bits() >> 48) as usize).checked_sub(1)
    }

    pub fn is_mapped(self) -> bool {
        !self.intersects(Self::LITERAL | Self::PRIVATE | Self::ATTACH)
    }

    pub fn moves_data(self) -> bool {
        self.intersects(Self::TO | Self::FROM) && !self.intersects(Self::LITERAL | Self::ATTACH)
    }
}
