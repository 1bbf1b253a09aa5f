class Order {
    [int]$Id
    [string]$Region
    [double]$Amount
    [string] Describe() { return '{0:d4} {1,-6} {2,9:f2}' -f $this.Id, $this.Region, $this.Amount }
}

function Get-CollatzLength([long]$n) {
    $steps = 0
    while ($n -ne 1) {
        if ($n % 2) { $n = 3 * $n + 1 } else { $n = $n -shr 1 }
        $steps++
    }
    $steps
}

$regions = 'north', 'south', 'east', 'west'
$orders = 1..400 | ForEach-Object {
    [Order]@{ Id = $_; Region = $regions[$_ * 7 % 4]; Amount = (Get-CollatzLength $_) * 1.25 + $_ / 1000 }
}
$orders | Where-Object Amount -gt 150 | Sort-Object Amount -Descending | Select-Object -First 5 | ForEach-Object Describe
$orders | Group-Object Region | Sort-Object Name | ForEach-Object {
    [pscustomobject]@{ Region = $_.Name; Orders = $_.Count; Total = [int]($_.Group | Measure-Object Amount -Sum).Sum }
} | ConvertTo-Json -Compress
try { [int]::Parse('twelve') } catch { $_.Exception.InnerException.GetType().Name }
($regions -join ' ') -replace '(\w)(\w+)', '$2$1ay'
