//! Device `printf`. As in CUDA, the host's C library formats each conversion.

use std::ffi::{CString, c_char, c_int};

use warplift_lower::MemoryMap;

/// The greatest width, precision or string, which is the size of hardware's whole buffer.
const MAX_CONVERSION_BYTES: usize = 1 << 20;

/// The string at an address, up to its NUL or `limit` bytes.
pub(super) fn c_string(memory: &MemoryMap, address: u64, limit: usize) -> Option<Vec<u8>> {
    let byte_at = |address| {
        let mut byte = [0];
        memory.read(address, &mut byte).map(|()| byte[0])
    };
    (address..=u64::MAX).take(limit).map(byte_at).take_while(|&byte| byte != Some(0)).collect()
}

/// The text for a format and its buffer of arguments, and how many of those it took.
///
/// `None` if anything lies outside device memory.
pub(super) fn format(memory: &MemoryMap, format: u64, arguments: u64) -> Option<(Vec<u8>, u64)> {
    let format = c_string(memory, format, usize::MAX)?;
    let mut arguments = Arguments { memory, next: arguments, taken: 0 };
    let (mut text, mut rest) = (Vec::new(), &format[..]);
    while let Some(percent) = rest.iter().position(|&byte| byte == b'%') {
        text.extend(&rest[..percent]);
        rest = &rest[percent..];
        let length =
            1 + rest[1..].iter().take_while(|byte| b"-+ #0123456789.*hl".contains(byte)).count();
        let (specification, after) = rest.split_at(rest.len().min(length + 1));
        text.extend(convert(specification, &mut arguments)?);
        rest = after;
    }
    text.extend(rest);
    Some((text, arguments.taken))
}

struct Arguments<'a> {
    memory: &'a MemoryMap,
    next: u64,
    taken: u64,
}

impl Arguments<'_> {
    fn take<const BYTES: usize>(&mut self) -> Option<[u8; BYTES]> {
        let (address, mut bytes) = (self.next.checked_next_multiple_of(BYTES as u64)?, [0; BYTES]);
        self.memory.read(address, &mut bytes)?;
        (self.next, self.taken) = (address + BYTES as u64, self.taken + 1);
        Some(bytes)
    }
}

/// One conversion. One that is too wide, or that CUDA does not know (`%zu`), is printed as it stands.
fn convert(specification: &[u8], arguments: &mut Arguments<'_>) -> Option<Vec<u8>> {
    let (&conversion, options) = specification.split_last()?;
    if specification == b"%%" {
        return Some(b"%".into());
    }
    if !b"cdiouxXpeEfFgGaAs".contains(&conversion) {
        return Some(specification.into());
    }
    // The C library must see exactly one argument, of the type that is passed below.
    let mut format = Vec::new();
    for &option in options {
        match option {
            b'*' => match i32::from_le_bytes(arguments.take()?) {
                ..0 if format.ends_with(b".") => _ = format.pop(),
                number => format.extend(number.to_string().bytes()),
            },
            b'h' | b'l' if !b"diouxX".contains(&conversion) => {}
            _ => format.push(option),
        }
    }
    let number = |digits: &[u8]| String::from_utf8_lossy(digits).parse::<usize>();
    let numbers = format.split(|byte| !byte.is_ascii_digit()).filter(|digits| !digits.is_empty());
    if !numbers.map(number).all(|size| size.is_ok_and(|size| size <= MAX_CONVERSION_BYTES)) {
        return Some(specification.into());
    }
    let precision =
        format.split(|&byte| byte == b'.').nth(1).map(|digits| number(digits).unwrap_or(0));
    let is_long = format.contains(&b'l');
    format.push(conversion);
    let format = CString::new(format).ok()?;

    macro_rules! print_one {
        ($value:expr) => {{
            let value = $value;
            // SAFETY: the format has one conversion, for this type, and `size` bytes are writable.
            printed(|buffer, size| unsafe { libc::snprintf(buffer, size, format.as_ptr(), value) })
        }};
    }
    Some(match conversion {
        b's' => {
            let text = match u64::from_le_bytes(arguments.take()?) {
                0 => c"(null)".into(),
                address => CString::new(c_string(
                    arguments.memory,
                    address,
                    precision.unwrap_or(MAX_CONVERSION_BYTES),
                )?)
                .ok()?,
            };
            print_one!(text.as_ptr())
        }
        b'e' | b'E' | b'f' | b'F' | b'g' | b'G' | b'a' | b'A' => {
            print_one!(f64::from_le_bytes(arguments.take()?))
        }
        _ if is_long || conversion == b'p' => print_one!(u64::from_le_bytes(arguments.take()?)),
        _ => print_one!(c_int::from_le_bytes(arguments.take()?)),
    })
}

/// Calls an `snprintf` once for the length and once for the text.
fn printed(snprintf: impl Fn(*mut c_char, usize) -> c_int) -> Vec<u8> {
    let length = usize::try_from(snprintf(std::ptr::null_mut(), 0)).unwrap_or(0);
    let mut text = vec![0; length + 1];
    snprintf(text.as_mut_ptr().cast(), text.len());
    text.pop();
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Formats with each argument in a slot of the size given.
    #[track_caller]
    fn check(text: &std::ffi::CStr, arguments: &[(u64, usize)], expected: &str) {
        let mut buffer = [0u64; 8];
        let map = MemoryMap::new(0..0);
        let start = buffer.as_mut_ptr() as u64;
        for (start, bytes) in
            [(start, size_of_val(&buffer)), (text.as_ptr() as u64, text.count_bytes() + 1)]
        {
            // SAFETY: both outlive the map, and only the buffer is written.
            unsafe { map.register(start..start + bytes as u64) };
        }
        arguments.iter().fold(start, |next, &(value, bytes)| {
            let address = next.next_multiple_of(bytes as u64);
            map.write(address, &value.to_le_bytes()[..bytes]).unwrap();
            address + bytes as u64
        });
        let (printed, _) = format(&map, text.as_ptr() as u64, start).unwrap();
        assert_eq!(String::from_utf8(printed).unwrap(), expected);
    }

    #[test]
    fn a_negative_precision_is_no_precision() {
        check(c"[%.*f]", &[(u64::MAX, 4), (1.5f64.to_bits(), 8)], "[1.500000]");
    }

    #[test]
    fn a_negative_width_pads_on_the_right() {
        check(c"[%*d]", &[(-4i64 as u64, 4), (7, 4)], "[7   ]");
    }

    #[test]
    fn a_string_is_read_no_further_than_its_precision() {
        check(c"[%.0s]", &[(1, 8)], "[]");
    }

    #[test]
    fn what_could_exhaust_or_write_memory_is_printed_as_it_stands() {
        check(c"%999999999999d %n", &[], "%999999999999d %n");
    }
}
