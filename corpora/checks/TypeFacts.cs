// What the compiler knows of an object's class must not be stretched: over covariance, a failed cast or a shared instantiation.
static class TypeFacts
{
    sealed class Leaf : IMarked { }
    sealed class Box<T> { }
    interface IMarked { }
    class Other { }
    class Outer<T> { [Flags] public enum Kind { None, One } public struct Plain { } }

    static void Mismatch(Action store, [CallerLineNumber] int line = 0) => Throws<ArrayTypeMismatchException>(store, line);

    [MethodImpl(NoInlining)] static void IntoArgument(string[] names, object value) { object[] view = names; view[0] = value; }
    [MethodImpl(NoInlining)] static void IntoInterfaces(Leaf[] leaves, IMarked value) { IMarked[] view = leaves; view[0] = value; }
    [MethodImpl(NoInlining)] static void IntoJagged(string[][] rows, object[] row) { object[][] view = rows; view[0] = row; }
    [MethodImpl(NoInlining)] static void IntoShared<T, U>(Box<T>[] boxes, Box<U> value) { object[] view = boxes; view[0] = value; }
    [MethodImpl(NoInlining)] static void IntoNew<T>(object value) where T : class { object[] view = new T[1]; view[0] = value; }
    static void Put<T>(T[] items, T value) => items[0] = value;
    class Marked : IMarked { }

    public static void CovariantStores()
    {
        Mismatch(() => IntoArgument(new string[1], 42));
        Mismatch(() => IntoInterfaces(new Leaf[1], new Marked()));
        Mismatch(() => IntoJagged(new string[1][], new object[0]));
        Mismatch(() => IntoShared(new Box<string>[1], new Box<object>()));
        Mismatch(() => IntoNew<string>(new object()));
        Mismatch(() => ((object[])new string[1])[0] = new object());
        Mismatch(() => ((object[])new Leaf[1])[0] = "text");
        Mismatch(() => Put<object>(new string[1], Id<object>(1)));
        Mismatch(() => { object[,] view = new string[1, 1]; view[0, 0] = 1; });
        Mismatch(() => { object[] view = new string[1]; ref object first = ref view[0]; first = 1; });
        IntoArgument(new string[1], "fits");
        IntoArgument(new string[1], null);
        IntoShared(new Box<string>[1], new Box<string>());
        IntoNew<object>("fits");
    }

    [MethodImpl(NoInlining)] static int LiteralLength<T>() where T : class => ((string)(object)("text" as T)).Length;
    [MethodImpl(NoInlining)] static bool LiteralEquals<T>(string other) where T : class => string.Equals(other, (string)(object)("text" as T));
    [MethodImpl(NoInlining)] static bool TypeEquals<T>() where T : class => (Type)(object)(typeof(int) as T) == typeof(int);
    [MethodImpl(NoInlining)] static bool TypeProperty<T>() where T : class => ((Type)(object)(typeof(int) as T)).IsValueType;
    [MethodImpl(NoInlining)] static Type ClassOfNew<T>() where T : class => (new Leaf() as T).GetType();

    public static void FailedCasts()
    {
        Equal(4, LiteralLength<string>());
        Throws<NullReferenceException>(() => LiteralLength<Other>());
        Equal((true, false, true), (LiteralEquals<string>("text"), LiteralEquals<Other>("text"), LiteralEquals<Other>(null)));
        Equal((true, false), (TypeEquals<Type>(), TypeEquals<Other>()));
        True(TypeProperty<Type>());
        Throws<NullReferenceException>(() => TypeProperty<Other>());
        Throws<NullReferenceException>(() => ClassOfNew<Other>());
    }

    [MethodImpl(NoInlining)] static bool Has<T, U>(Outer<T>.Kind value, Outer<U>.Kind flag) => value.HasFlag(flag);
    [MethodImpl(NoInlining)] static bool SameClass<T, U>() => new Box<T>().GetType() == new Box<U>().GetType();
    [MethodImpl(NoInlining)] static bool SameType<T, U>() => typeof(Outer<T>.Kind) == typeof(Outer<U>.Kind);
    [MethodImpl(NoInlining)] static bool Is<T, U>() => (object)new Outer<T>.Plain() is Outer<U>.Plain;
    [MethodImpl(NoInlining)] static void Unbox<T, U>() => Id((Outer<U>.Plain)(object)new Outer<T>.Plain());
    [MethodImpl(NoInlining)] static bool EnumsEqual<T, U>() => Outer<T>.Kind.One.Equals(Outer<U>.Kind.One);

    public static void SharedInstantiations()
    {
        True(Has<string, string>(Outer<string>.Kind.One, Outer<string>.Kind.One));
        Throws<ArgumentException>(() => Has<string, object>(Outer<string>.Kind.One, Outer<object>.Kind.One));
        Equal((true, false), (SameClass<string, string>(), SameClass<string, object>()));
        Equal((true, false), (SameType<string, string>(), SameType<string, object>()));
        Equal((true, false), (Is<string, string>(), Is<string, object>()));
        Equal((true, false), (EnumsEqual<string, string>(), EnumsEqual<string, object>()));
        Unbox<string, string>();
        Throws<InvalidCastException>(Unbox<string, object>);
    }

    enum Level { Low = -1, High = 7 }

    /// The variable's type says which methods run, though the array is of another.
    public static void InterfacesOfArraysOfNumbers()
    {
        foreach (object actual in new object[] { new[] { -1, 7 }, new[] { uint.MaxValue, 7u }, new[] { Level.Low, Level.High } })
        {
            int[] items = (int[])actual;
            IList<int> list = items;
            long sum = 0;
            foreach (int item in list) sum += item;
            True(sum == 6 && list.Count == 2 && list[0] == -1 && list.IndexOf(7) == 1);
            Note(((System.Collections.IList)items)[0].GetType().Name);
            Note(((IReadOnlyList<uint>)(object)items)[0]);
        }
    }
}
