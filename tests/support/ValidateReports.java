import com.pixelmed.dicom.AttributeList;
import com.pixelmed.validate.DicomSRValidator;

/** PixelMed's validator on many files: its own command takes one, and is slow to start. */
public class ValidateReports {
    public static void main(String[] paths) throws Exception {
        DicomSRValidator validator = new DicomSRValidator();
        for (String path : paths) {
            AttributeList report = new AttributeList();
            report.read(path);
            System.out.println("FILE " + path + "\n" + validator.validate(report));
        }
    }
}
