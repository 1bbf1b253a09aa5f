//! The macros that make code of the table's rows.

/// How a call behaves, which decides how it is recorded and replayed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// The answer holds for the life of the process.
    Fact,
    /// The answer may change, or belongs to one compile.
    State,
    /// Tells the runtime something. Never misses, never unwinds.
    Notice,
    /// Hands over part of the result.
    Output,
    /// Has no single right answer: the host serves it.
    Computed,
}

macro_rules! slot {
    (_) => {
        None
    };
    ($slot:literal) => {
        Some($slot)
    };
}

macro_rules! typed_method {
    (_ $($rest:tt)*) => {};
    ($slot:literal $call:ident $method:ident($($param:ident: $ty:ty),*) $($ret:ty)?) => {
        #[doc = concat!("`", stringify!($call), "`\n\n# Safety\nSee [`JitInfo`].")]
        #[inline]
        #[allow(clippy::too_many_arguments)]
        pub unsafe fn $method(self, $($param: $ty),*) $(-> $ret)? {
            // SAFETY: the object is live, and the slot and the signature come from the same row.
            Word::from_word(unsafe { self.call_slot($slot, &args(&[$($param.to_word()),*])) })
        }
    };
}

/// Runs one step of recording for a row: by its named rule, or parameter by parameter. Only
/// questions have steps.
macro_rules! step {
    ($step:tt Fact $($row:tt)*) => { step!($step $($row)*) };
    ($step:tt State $($row:tt)*) => { step!($step $($row)*) };
    ($step:tt $class:ident $($row:tt)*) => { unreachable!("only questions are recorded") };
    ((put $args:ident $key:ident) [$rule:ty] $($row:tt)*) => { <$rule>::put($args, $key) };
    ((clear $args:ident) [$rule:ty] $($row:tt)*) => { <$rule>::clear($args) };
    ((transfer $args:ident $result:ident $codec:ident) [$rule:ty] $($row:tt)*) => {
        <$rule>::transfer($args, $result, $codec)
    };
    ((put $args:ident $key:ident) [] ($($param:ident: $ty:ty),*) $($ret:ty)?) => {{
        let [$($param,)* ..] = *$args;
        $(Param::put(<$ty>::from_word($param), $key);)*
    }};
    ((clear $args:ident) [] ($($param:ident: $ty:ty),*) $($ret:ty)?) => {{
        let [$($param,)* ..] = *$args;
        $(Param::clear(<$ty>::from_word($param));)*
    }};
    ((transfer $args:ident $result:ident $codec:ident) [] ($($param:ident: $ty:ty),*) $($ret:ty)?) => {{
        let [$($param,)* ..] = *$args;
        let mut result: ($($ret)?) = Word::from_word($result);
        Value::transfer(&mut result, $codec);
        $(Param::transfer(<$ty>::from_word($param), $codec);)*
        result.to_word()
    }};
}

macro_rules! calls {
    ($($tag:literal $class:ident [$net8:tt $net9:tt $net10:tt] $call:ident
        $method:ident($($param:ident: $ty:ty),*) $(-> $ret:ty)? $(= $rule:ty)?;)*) => {
        /// A call, spelled as in CoreCLR. The discriminant is its tag.
        #[allow(non_camel_case_types)]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(u8)]
        pub enum Call {
            $($call = $tag,)*
        }

        static ROWS: &[Row] = &[$(Row {
            call: Call::$call,
            class: Class::$class,
            slots: [slot!($net8), slot!($net9), slot!($net10)],
            variant: stringify!($call),
            parameters: &[$((stringify!($param), stringify!($ty))),*],
            result: stringify!($($ret)?),
        },)*];

        #[allow(unused_parens, clippy::let_unit_value)]
        impl Call {
            /// Appends the question's key: the tag, and the arguments that decide the answer.
            ///
            /// # Safety
            /// The call is a question, and `args` are valid as it requires.
            pub unsafe fn put_question(self, args: &Args, key: &mut Vec<u8>) {
                key.push(self as u8);
                // SAFETY: the arguments have the row's types, and their pointers are valid.
                unsafe {
                    match self {
                        $(Call::$call => step!((put args key) $class [$($rule)?] ($($param: $ty),*) $($ret)?),)*
                    }
                }
            }

            /// Zeroes what the runtime is about to fill in.
            ///
            /// # Safety
            /// As for [`Call::put_question`].
            pub unsafe fn clear_answer(self, args: &Args) {
                // SAFETY: the arguments have the row's types, and their pointers are valid.
                unsafe {
                    match self {
                        $(Call::$call => step!((clear args) $class [$($rule)?] ($($param: $ty),*) $($ret)?),)*
                    }
                }
            }

            /// Saves or restores the result, then each output parameter. Returns the result.
            ///
            /// # Safety
            /// As for [`Call::put_question`]; when saving, the runtime has just answered.
            pub unsafe fn transfer_answer<C: Codec>(self, args: &Args, result: u64, codec: &mut C) -> u64 {
                // SAFETY: the arguments have the row's types, and their pointers are valid.
                unsafe {
                    match self {
                        $(Call::$call => {
                            step!((transfer args result codec) $class [$($rule)?] ($($param: $ty),*) $($ret)?)
                        })*
                    }
                }
            }

            pub(crate) fn thunk<T: Callee>(self) -> RawCall {
                match self {
                    $(Call::$call => thunk::<T, $tag>,)*
                }
            }
        }

        impl JitInfo {
            $(typed_method!($net10 $call $method($($param: $ty),*) $($ret)?);)*
        }
    };
}

pub(super) use {calls, slot, step, typed_method};
