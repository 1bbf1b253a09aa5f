// F# marks calls in tail position, and relies on them to use no stack. Each recursion here is far deeper than a stack.
module TailCalls

open System
open System.Runtime.CompilerServices

let deep = 1_000_000

let check name expected actual =
    Console.WriteLine(name + " " + string actual)
    if expected <> actual then exit 1

let rec isEven n = if n = 0 then true else isOdd (n - 1)
and isOdd n = if n = 0 then false else isEven (n - 1)

[<Struct>]
type Wide = { Count: int64; Name: string; Scale: float; Other: string }

// `few` has no stack arguments to reuse for `many`.
let rec few (n: int) (wide: Wide) : Wide =
    if n % 100_000 = 0 then GC.Collect()
    if n = 0 then wide else many n 1L 2L 3L 4L 5L 6L 7L 8L 0.5 wide { wide with Name = wide.Other; Other = wide.Name }

and [<MethodImpl(MethodImplOptions.NoInlining)>] many n a b c d e f g h (x: float) (first: Wide) (second: Wide) =
    few (n - 1) { second with Count = first.Count + a + b + c + d + e + f + g + h; Scale = first.Scale + x }

let rec sumTo n (next: int64 -> int64) =
    if n = 0 then next 0L else sumTo (n - 1) (fun sum -> next (sum + int64 n))

type IPlayer =
    abstract Hit: IPlayer * int * string -> string
    abstract Pass<'T> : IPlayer * int * 'T -> 'T

type Player(name: string) =
    interface IPlayer with
        member this.Hit(other, n, last) = if n = 0 then last else other.Hit(this, n - 1, name)
        member this.Pass(other, n, item) = if n = 0 then item else other.Pass(this, n - 1, item)

[<MethodImpl(MethodImplOptions.NoInlining)>]
let rec ping<'T> (n: int) (a: 'T) (b: 'T) : 'T = if n = 0 then a else pong<'T> (n - 1) b a

and [<MethodImpl(MethodImplOptions.NoInlining)>] pong<'T> (n: int) (a: 'T) (b: 'T) : 'T =
    if n = 0 then failwith "odd" else ping<'T> (n - 1) a b

// Shared code that needs a generic context, and more stack arguments than its caller has.
[<MethodImpl(MethodImplOptions.NoInlining)>]
let rec narrow<'T> (n: int) (item: 'T) : 'T[] = if n = 0 then [| item |] else broad<'T> n 1L 2L 3L 4L 5L 6L 7L item

and [<MethodImpl(MethodImplOptions.NoInlining)>] broad<'T> (n: int) (a: int64) (b: int64) (c: int64) (d: int64) (e: int64) (f: int64) (g: int64) (item: 'T) : 'T[] =
    narrow<'T> (n + int (a + b + c + d + e + f + g) - 29) item

[<EntryPoint>]
let main _ =
    check "mutual" true (isEven deep)
    let wide = few 300_001 { Count = 0L; Name = String('a', 1); Scale = 0.0; Other = String('b', 1) }
    check "arguments" (10800036L, "b", 150000.5) (wide.Count, wide.Name, wide.Scale)
    check "continuations" 500000500000L (sumTo deep id)
    let first, second = Player "first" :> IPlayer, Player "second" :> IPlayer
    check "interface" "second" (first.Hit(second, deep, ""))
    check "generic virtual" "item" (first.Pass(second, 300_000, "item"))
    check "shared generic" "y" (ping (deep + 2) "x" "y")
    check "shared generic with stack arguments" "z" ((narrow 300_000 "z").[0])
    check "struct" 2M (ping (deep + 2) 1M 2M)
    check "exception" "odd" (try ping (deep + 1) "x" "y" with Failure message -> message)
    0
