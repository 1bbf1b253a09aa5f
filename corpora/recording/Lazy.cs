// A library that Scenarios loads late, so that a recorder that loaded it sooner would show.
namespace Lazy;

public class Thing
{
    public override string ToString() => "a lazy thing";
}
