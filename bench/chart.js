const WIDTH = 900;
const LEFT = 360;
const BARS = 340;
const ROW = 40;
const TOP = 44;

const escaped = (text) => text.replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);

/** One bar for each ratio, with a tick at its target. */
function chartOf(lines) {
  const widest = Math.max(1, ...lines.flatMap(({ times, limit }) => [times, limit]));
  const x = (ratio) => Math.round(LEFT + (ratio / widest) * BARS);
  const height = TOP + lines.length * ROW + 8;
  const bars = lines.map(({ work, beside, times, limit, target, met }, place) => {
    const y = TOP + place * ROW;
    return `<text x="12" y="${y + 12}">${escaped(work)}</text>
<text x="12" y="${y + 27}" fill="#59636e">${escaped(beside)}</text>
<rect x="${LEFT}" y="${y + 5}" width="${x(times) - LEFT}" height="20" fill="${met ? '#2f6fb3' : '#d1570f'}"/>
<path d="M${x(limit)} ${y + 1}v28" stroke="#1f2328" stroke-width="2"/>
<text x="${LEFT + BARS + 12}" y="${y + 19}">${times.toFixed(2)}, ${met ? 'met' : 'missed'}: ${target}</text>`;
  });
  return `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${height}" font-family="sans-serif" font-size="13" fill="#1f2328">
<rect width="${WIDTH}" height="${height}" fill="#fff"/>
<text x="12" y="24" font-weight="bold">Rackhand's figure divided by the other's. A tick marks the target, and the dashed line is 1.</text>
<path d="M${x(1)} ${TOP - 4}V${height - 8}" stroke="#818b98" stroke-dasharray="4 4"/>
${bars.join('\n')}
</svg>
`;
}

module.exports = { chartOf };
