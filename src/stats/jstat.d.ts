declare module 'jstat' {
  const jStat: {
    studentt: { inv(probability: number, degreesOfFreedom: number): number };
    normal: { cdf(value: number, mean: number, standardDeviation: number): number };
  };
  export default jStat;
}
