// A library that Scenarios is compiled against and then runs without.
namespace Missing;

public static class Thing
{
    public static int Value() => 1;
}
